#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

void Recognize(Graph& graph) { RecognizeAttention(graph, Masks::kOnlyLowest); }

TEST(RecognizeAttention, KeepsTheMaskAsAFunctionOfTheProducts) {
  constexpr std::string_view kBefore = R"(
    graph(q: f32[n, 8], key: f32[m, 8], v: f32[m, 8]) {
      scores: f32[n, m] = sum(k < 8: q[i0, k] * key[i1, k])
      masked: f32[n, m] = select(i1 <= i0, scores[i0, i1] * 0.5, -inf)
      weights: f32[n, m] = composite softmax(input = masked, axis = 1) {
        normalized: f32[n, m] = exp(masked[i0, i1]) / sum(k < m: exp(masked[i0, k]))
        yield normalized
      }
      y: f32[n, 8] = sum(k < m: weights[i0, k] * v[k, i1])
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(q: f32[n, 8], key: f32[m, 8], v: f32[m, 8]) {
      scores: f32[n, m] = sum(k < 8: q[i0, k] * key[i1, k])
      masked: f32[n, m] = select(i1 <= i0, scores[i0, i1] * 0.5, -inf)
      weights: f32[n, m] = composite softmax(input = masked, axis = 1) {
        normalized: f32[n, m] = exp(masked[i0, i1]) / sum(k < m: exp(masked[i0, k]))
        yield normalized
      }
      queries: f32[1, n, 8] = q[i1, i2]
      keys: f32[1, m, 8] = key[i1, i2]
      values: f32[1, m, 8] = v[i1, i2]
      products: f32[1, n, m] = sum(k < 8: queries[0, i1, k] * keys[0, i2, k])
      logits: f32[1, n, m] = select(i1 >= i2, products[0, i1, i2] * 0.5, -inf)
      one: f32[] = const {1.0}
      y: f32[n, 8] = composite attention(query = queries, key = keys, value = values, scale = one,
          products = products, scores = logits, query_axes = [0], feature_axes = [1]) {
        defined: f32[n, 8] = sum(k < m: weights[i0, k] * v[k, i1])
        yield defined
      }
      return y
    })";
  EXPECT_THAT(After(Recognize, kBefore), IsGraph(kAfter));
}

TEST(RecognizeAttention, KeepsASoftmaxOverTheQueries) {
  ExpectUnchanged(Recognize, R"(
    graph(q: f32[n, 8], key: f32[m, 8], v: f32[m, 8]) {
      scores: f32[n, m] = sum(k < 8: q[i0, k] * key[i1, k])
      masked: f32[n, m] = select(i1 <= i0, scores[i0, i1] * 0.5, -inf)
      weights: f32[n, m] = composite softmax(input = masked) {
        normalized: f32[n, m] = exp(masked[i0, i1]) / sum(k < n: exp(masked[k, i1]))
        yield normalized
      }
      y: f32[n, 8] = sum(k < m: weights[i0, k] * v[k, i1])
      return y
    })");
}

TEST(RecognizeAttention, KeepsWeightsThatAreAnOutput) {
  ExpectUnchanged(Recognize, R"(
    graph(q: f32[n, 8], key: f32[m, 8], v: f32[m, 8]) {
      scores: f32[n, m] = sum(k < 8: q[i0, k] * key[i1, k])
      masked: f32[n, m] = select(i1 <= i0, scores[i0, i1] * 0.5, -inf)
      weights: f32[n, m] = composite softmax(input = masked, axis = 1) {
        normalized: f32[n, m] = exp(masked[i0, i1]) / sum(k < m: exp(masked[i0, k]))
        yield normalized
      }
      y: f32[n, 8] = sum(k < m: weights[i0, k] * v[k, i1])
      return y, weights
    })");
}

}  // namespace
}  // namespace limber
