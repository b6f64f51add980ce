#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

TEST(MatchAttention, CallsTheRoutineWithTheMaskAsAHook) {
  constexpr std::string_view kBefore = R"(
    graph(q: f32[n, 8], key: f32[m, 8], v: f32[m, 8]) {
      scores: f32[n, m] = sum(k < 8: q[i0, k] * key[i1, k])
      masked: f32[n, m] = select(i1 <= i0, scores[i0, i1] * 0.5, -inf)
      weights: f32[n, m] = composite(masked) "softmax" [1] {
        normalized: f32[n, m] = exp(masked[i0, i1]) / sum(k < m: exp(masked[i0, k]))
        yield normalized
      }
      y: f32[n, 8] = sum(k < m: weights[i0, k] * v[k, i1])
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(q: f32[n, 8], key: f32[m, 8], v: f32[m, 8]) {
      queries: f32[1, n, 8] = q[i1, i2]
      keys: f32[1, m, 8] = key[i1, i2]
      values: f32[1, m, 8] = v[i1, i2]
      let work = saturating_multiply(saturating_multiply(m, saturating_multiply(n, 2)), 16)
      out: f32[1, n, 1, 8] = call() "attention" flops work {
        size 1  size n  size m  size 8  size 8  size 0
        scale: f32[] = const {1.0}
        buffer scale
        matrices queries batches 1 stride 8 at 0
        matrices keys batches 1 stride 8 at 0
        matrices values batches 1 stride 8 at 0
        matrices out batches 1 stride 8 at 0
        hook [1, n, m] = select(i1 >= i2, tile * 0.5, -inf)
      }
      y: f32[n, 8] = out[0, i0, 0, i1]
      return y
    })";
  EXPECT_THAT(After(For<MatchAttention>, kBefore), IsGraph(kAfter));
}

TEST(MatchAttention, KeepsASoftmaxOverTheQueries) {
  ExpectUnchanged(For<MatchAttention>, R"(
    graph(q: f32[n, 8], key: f32[m, 8], v: f32[m, 8]) {
      scores: f32[n, m] = sum(k < 8: q[i0, k] * key[i1, k])
      masked: f32[n, m] = select(i1 <= i0, scores[i0, i1] * 0.5, -inf)
      weights: f32[n, m] = composite(masked) "softmax" [0] {
        normalized: f32[n, m] = exp(masked[i0, i1]) / sum(k < n: exp(masked[k, i1]))
        yield normalized
      }
      y: f32[n, 8] = sum(k < m: weights[i0, k] * v[k, i1])
      return y
    })");
}

TEST(MatchAttention, KeepsWeightsThatAreAnOutput) {
  ExpectUnchanged(For<MatchAttention>, R"(
    graph(q: f32[n, 8], key: f32[m, 8], v: f32[m, 8]) {
      scores: f32[n, m] = sum(k < 8: q[i0, k] * key[i1, k])
      masked: f32[n, m] = select(i1 <= i0, scores[i0, i1] * 0.5, -inf)
      weights: f32[n, m] = composite(masked) "softmax" [1] {
        normalized: f32[n, m] = exp(masked[i0, i1]) / sum(k < m: exp(masked[i0, k]))
        yield normalized
      }
      y: f32[n, 8] = sum(k < m: weights[i0, k] * v[k, i1])
      return y, weights
    })");
}

}  // namespace
}  // namespace limber
