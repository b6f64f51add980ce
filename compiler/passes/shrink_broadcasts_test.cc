#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

TEST(ShrinkBroadcasts, ComputesAMaskOnceForAllQueries) {
  constexpr std::string_view kBefore = R"(
    graph(mask: bool[m], x: f32[4, m]) {
      numbers: f32[4, m] = f32(mask[i1])
      bias: f32[4, m] = log(numbers[i0, i1])
      y: f32[4, m] = x[i0, i1] + bias[i0, i1]
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(mask: bool[m], x: f32[4, m]) {
      numbers: f32[1, m] = f32(mask[i1])
      bias: f32[1, m] = log(numbers[0, i1])
      y: f32[4, m] = x[i0, i1] + bias[0, i1]
      return y
    })";
  EXPECT_THAT(After(ShrinkBroadcasts, kBefore), IsGraph(kAfter));
}

TEST(ShrinkBroadcasts, KeepsAResultWhole) {
  ExpectUnchanged(ShrinkBroadcasts, R"(
    graph(x: f32[m]) {
      y: f32[4, m] = log(x[i1])
      return y
    })");
}

}  // namespace
}  // namespace limber
