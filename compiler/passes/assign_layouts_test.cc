#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

TEST(AssignLayouts, StoresInTheOrderOfTheOperand) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[n, m]) {
      a: f32[m, n] = exp(x[i1, i0])
      y: f32[m] = sum(k < n: a[i0, k])
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[n, m]) {
      a: f32[n, m] = exp(x[i0, i1])
      y: f32[m] = sum(k < n: a[k, i0])
      return y
    })";
  EXPECT_THAT(After(AssignLayouts, kBefore), IsGraph(kAfter));
}

TEST(AssignLayouts, KeepsTheOrderOfAnOutput) {
  ExpectUnchanged(AssignLayouts, R"(
    graph(x: f32[n, m]) {
      y: f32[m, n] = exp(x[i1, i0])
      return y
    })");
}

}  // namespace
}  // namespace limber
