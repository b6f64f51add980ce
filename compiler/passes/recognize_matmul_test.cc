#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

TEST(RecognizeMatMul, PutsTheConstantOnTheRight) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[8, n]) {
      w: f16[64, 8] = const
      y: f32[64, n] = sum(k < 8: f32(w[i0, k]) * x[k, i1])
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[8, n]) {
      w: f16[64, 8] = const
      left: f32[1, n, 8] = x[i2, i1]
      right: f16[1, 8, 64] = w[i2, i1]
      y: f32[64, n] = composite matmul(left_values = left, right_values = right,
          right_is_constant = 1, row_axes = [1], column_axes = [0]) {
        defined: f32[64, n] = sum(k < 8: f32(w[i0, k]) * x[k, i1])
        yield defined
      }
      return y
    })";
  EXPECT_THAT(After(RecognizeMatMul, kBefore), IsGraph(kAfter));
}

TEST(RecognizeMatMul, FindsScalesAndZeroPointsThatNoSumMixes) {
  constexpr std::string_view kBefore = R"(
    graph(a: u8[n, 8], zero: u8[n], b: i8[8, 4], scale: f32[8]) {
      x: f32[n, 8] = f32(i32(a[i0, i1]) - i32(zero[i0])) * 0.5
      w: f32[8, 4] = f32(b[i0, i1]) * scale[i0]
      y: f32[n, 4] = sum(k < 8: x[i0, k] * w[k, i1])
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(a: u8[n, 8], zero: u8[n], b: i8[8, 4], scale: f32[8]) {
      x: f32[n, 8] = f32(i32(a[i0, i1]) - i32(zero[i0])) * 0.5
      w: f32[8, 4] = f32(b[i0, i1]) * scale[i0]
      bytes: u8[1, n, 8] = a[i1, i2]
      zeros: u8[1, n, 1] = zero[i1]
      reals: f32[1, 8, 4] = w[i1, i2]
      half: f32[1, 1, 1] = const {0.5}
      y: f32[n, 4] = composite matmul(left_values = bytes, left_zero_point = zeros,
          left_scale = half, right_values = reals, row_axes = [0], column_axes = [1]) {
        defined: f32[n, 4] = sum(k < 8: x[i0, k] * w[k, i1])
        yield defined
      }
      return y
    })";
  EXPECT_THAT(After(RecognizeMatMul, kBefore), IsGraph(kAfter));
}

TEST(RecognizeMatMul, KeepsDistancesAndDotProducts) {
  ExpectUnchanged(RecognizeMatMul, R"(
    graph(x: f32[n, 8], w: f32[8, 64]) {
      distances: f32[n, 64] = sum(k < 8: abs(x[i0, k] - w[k, i1]))
      squares: f32[n] = sum(k < 8: x[i0, k] * x[i0, k])
      return distances, squares
    })");
}

}  // namespace
}  // namespace limber
