#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

TEST(KeepFloat32, RoundsOnlyWhatIsCastOrReturned) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[n]) {
      cast: f16[n] = f16(x[i0])
      square: f16[n] = f16(f32(cast[i0]) * f32(cast[i0]))
      reversed: f16[n] = square[n - 1 - i0]
      y: f16[n] = f16(f32(reversed[i0]) + 1)
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[n]) {
      cast: f16[n] = f16(x[i0])
      square: f32[n] = f32(cast[i0]) * f32(cast[i0])
      reversed: f32[n] = square[n - 1 - i0]
      y: f16[n] = f16(reversed[i0] + 1)
      return y
    })";
  EXPECT_THAT(After(KeepFloat32, kBefore), IsGraph(kAfter));
}

TEST(KeepFloat32, RoundsForAllReadersWhatReachesAComparison) {
  ExpectUnchanged(KeepFloat32, R"(
    graph(x: f16[n]) {
      y: f16[n] = f16(f32(x[i0]) * 3)
      most: f32[] = greatest(k < n: abs(f32(y[k])))
      is_large: bool[] = most[] > 9
      z: f32[n] = f32(y[i0]) + 1
      return is_large, z
    })");
}

TEST(KeepFloat32, LeavesWhatIsStoredAnyway) {
  ExpectUnchanged(KeepFloat32, R"(
    graph(x: f16[n]) {
      y: f16[n] = f16(f32(x[i0]) * 3)
      z: f32[n] = f32(y[i0]) + 1
      return y, z
    })");
}

}  // namespace
}  // namespace limber
