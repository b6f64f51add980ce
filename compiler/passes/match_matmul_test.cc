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
    graph(x: f32[n, 8]) {
      w: f32[8, 64] = const
      panels: f32[1, 4, 8, 16] = w[i2, 16*i1 + i3]
      rows: f32[1, n, 8] = x[i1, i2]
      let work = saturating_multiply(saturating_multiply(saturating_multiply(n, 2), 64), 8)
      product: f32[1, n, 64] = call() "matmul" flops work {
        size 1  size n  size 64  size 8
        matrices rows batches 1 stride 8 at 0
        matrices panels batches 1 stride 0 at 0
        hook [1, n, 64] into product = tile
      }
      y: f32[n, 64] = product[0, i0, i1]
      return y
    })";
  EXPECT_THAT(After(For<MatchMatMul>, kBefore), IsGraph(kAfter));
}

TEST(MatchMatMul, KeepsASumThatIsNotOfFloat32Products) {
  ExpectUnchanged(For<MatchMatMul>, R"(
    graph(x: f32[n, 8], w: f32[8, 64], wide: f64[8, 64]) {
      distance: f32[n, 64] = sum(k < 8: abs(x[i0, k] - w[k, i1]))
      precise: f64[n, 64] = sum(k < 8: f64(x[i0, k]) * wide[k, i1])
      return distance, precise
    })");
}

}  // namespace
}  // namespace limber
