#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

void NarrowAndInline(Graph& graph) {
  NarrowToDemand(graph);
  RemoveDeadNodes(graph);
  InlineViews(graph);
}

TEST(NarrowToDemand, ComputesOnlyTheLastRowUpToWhatMixesTheRows) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[n, 8]) {
      keys: f32[n, 8] = -x[i0, i1]
      queries: f32[n, 8] = abs(x[i0, i1])
      scores: f32[n, n] = sum(k < 8: queries[i0, k] * keys[i1, k])
      y: f32[n] = scores[n - 1, i0]
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[n, 8]) {
      keys: f32[n, 8] = -x[i0, i1]
      queries: f32[min(n, 1), 8] = abs(x[i0 + n - min(n, 1), i1])
      scores: f32[min(n, 1), n] = sum(k < 8: queries[i0, k] * keys[i1, k])
      y: f32[n] = scores[0, i0]
      return y
    })";
  EXPECT_THAT(After(NarrowToDemand, kBefore), IsGraph(kAfter));
}

TEST(NarrowToDemand, FollowsRowsThatAreFlattenedAndSplitAgain) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[b, 5]) {
      negated: f32[b, 5] = -x[i0, i1]
      flat: f32[5*b] = negated[i0/5, i0%5]
      rows: f32[5*b] = abs(flat[i0])
      split: f32[b, 5] = rows[5*i0 + i1]
      y: f32[b] = sqrt(split[i0, 3])
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[b, 5]) {
      negated: f32[b, 1] = -x[i0, 3]
      rows: f32[b] = abs(negated[i0, 0])
      y: f32[b] = sqrt(rows[i0])
      return y
    })";
  EXPECT_THAT(After(NarrowAndInline, kBefore), IsGraph(kAfter));
}

TEST(NarrowToDemand, NarrowsWithinBranches) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[n, 4]) {
      chosen: f32[n, 4] = if n < 9 {
        negated: f32[n, 4] = -x[i0, i1]
        yield negated
      } else {
        yield x
      }
      y: f32[n] = abs(chosen[i0, 2])
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[n, 4]) {
      chosen: f32[n, 1] = if n < 9 {
        negated: f32[n, 1] = -x[i0, 2]
        yield negated
      } else {
        column: f32[n, 1] = x[i0, 2]
        yield column
      }
      y: f32[n] = abs(chosen[i0, 0])
      return y
    })";
  EXPECT_THAT(After(NarrowAndInline, kBefore), IsGraph(kAfter));
}

TEST(NarrowToDemand, KeepsWhatIsReadAtTwoPositionsOrReturned) {
  ExpectUnchanged(NarrowToDemand, R"(
    graph(x: f32[4]) {
      twice: f32[4] = -x[i0]
      returned: f32[4] = abs(x[i0])
      y: f32[] = twice[0] + twice[1] + returned[2]
      return y, returned
    })");
}

}  // namespace
}  // namespace limber
