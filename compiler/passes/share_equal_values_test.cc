#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

TEST(ShareEqualValues, SharesConstantsAndThenWhatReadsThem) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[2]) {
      c: f32[2] = const {1, 2}
      d: f32[2] = const {1, 2}
      a: f32[2] = x[i0] * c[i0]
      b: f32[2] = x[i0] * d[i0]
      return a, b
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[2]) {
      c: f32[2] = const {1, 2}
      a: f32[2] = x[i0] * c[i0]
      return a, a
    })";
  EXPECT_THAT(After(ShareEqualValues, kBefore), IsGraph(kAfter));
}

TEST(ShareEqualValues, KeepsWhatDiffersInShapeOrLiesInAnotherBranch) {
  ExpectUnchanged(ShareEqualValues, R"(
    graph(x: f32[], like: f32[n, m]) {
      a: f32[n] = x[]
      b: f32[m] = x[]
      y: f32[] = if n < m {
        first: f32[] = -x[]
        yield first
      } else {
        second: f32[] = -x[]
        yield second
      }
      return a, b, y
    })");
}

TEST(ShareEqualValues, TakesReductionsAsEqualWhateverTheirVariables) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[n, n]) {
      a: f32[] = sum(j < n: x[j, 0] * sum(k < n: x[j, k]))
      b: f32[] = sum(p < n: x[p, 0] * sum(q < n: x[p, q]))
      c: f32[] = sum(r < n: x[r, 0] * sum(s < n: x[s, r]))
      return a, b, c
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[n, n]) {
      a: f32[] = sum(j < n: x[j, 0] * sum(k < n: x[j, k]))
      c: f32[] = sum(r < n: x[r, 0] * sum(s < n: x[s, r]))
      return a, a, c
    })";
  EXPECT_THAT(After(ShareEqualValues, kBefore), IsGraph(kAfter));
}

}  // namespace
}  // namespace limber
