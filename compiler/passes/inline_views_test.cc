#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

TEST(InlineViews, SplittingAndMergingHeadsCancel) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[n, 12]) {
      split: f32[n, 3, 4] = x[i0, 4*i1 + i2]
      merged: f32[n, 12] = split[i0, i1/4, i1%4]
      y: f32[n, 12] = -merged[i0, i1]
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[n, 12]) {
      y: f32[n, 12] = -x[i0, i1]
      return y
    })";
  EXPECT_THAT(After(InlineViews, kBefore), IsGraph(kAfter));
}

TEST(InlineViews, InlinesACheapFormulaButNoArithmeticOnData) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[n]) {
      ramp: f32[n] = f32(i0)
      negated: f32[n] = -x[i0]
      y: f32[n] = negated[i0] + ramp[i0]
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[n]) {
      negated: f32[n] = -x[i0]
      y: f32[n] = negated[i0] + f32(i0)
      return y
    })";
  EXPECT_THAT(After(InlineViews, kBefore), IsGraph(kAfter));
}

TEST(InlineViews, KeepsAViewOfWhatIsThenUpdated) {
  ExpectUnchanged(InlineViews, R"(
    graph(x: f32[n]) {
      reversed: f32[n] = x[n - 1 - i0]
      updated: f32[n] = update(x) over [n/2] updated[i0] = 0
      y: f32[n] = reversed[i0] + updated[i0]
      return y
    })");
}

}  // namespace
}  // namespace limber
