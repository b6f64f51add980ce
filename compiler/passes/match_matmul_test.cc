#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

TEST(MatchMatMul, PacksTheWeightsAndCallsTheRoutine) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[n, 8]) {
      w: f32[8, 64] = const
      y: f32[n, 64] = sum(k < 8: x[i0, k] * w[k, i1])
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph() {
      return
    })";
  EXPECT_THAT(After(MatchMatMul, kBefore), IsGraph(kAfter));
}

TEST(MatchMatMul, KeepsASumThatIsNotOfFloat32Products) {
  ExpectUnchanged(MatchMatMul, R"(
    graph(x: f32[n, 8], w: f32[8, 64], wide: f64[8, 64]) {
      distance: f32[n, 64] = sum(k < 8: abs(x[i0, k] - w[k, i1]))
      precise: f64[n, 64] = sum(k < 8: f64(x[i0, k]) * wide[k, i1])
      return distance, precise
    })");
}

}  // namespace
}  // namespace limber
