#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

TEST(SplitLongReductions, ReducesWholePartsFirst) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[n]) {
      y: f32[] = sqrt(sum(k < n: x[k]))
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[n]) {
      parts: f32[n/16384] = sum(k < 16384: x[16384*i0 + k])
      y: f32[] = sqrt(sum(k < n/16384: parts[k]) + sum(j < n%16384: x[16384*(n/16384) + j]))
      return y
    })";
  EXPECT_THAT(After(SplitLongReductions, kBefore), IsGraph(kAfter));
}

TEST(SplitLongReductions, KeepsRowsThatThreadsCanShare) {
  ExpectUnchanged(SplitLongReductions, R"(
    graph(x: f32[m, n]) {
      y: f32[m] = sum(k < n: x[i0, k])
      return y
    })");
}

}  // namespace
}  // namespace limber
