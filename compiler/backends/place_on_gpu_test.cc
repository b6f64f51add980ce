#include "compiler/backends/cuda/passes.h"
#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

TEST(PlaceOnGpu, KeepsASizeOnTheCpuAndFetchesOneThatComesFromMuchData) {
  constexpr std::string_view kBefore = R"(
    graph(x: i32[n], k: i64[]) {
      doubled: i64[] = k[] * 2
      read a = scalar(doubled)
      total: i32[] = sum(j < n: x[j])
      read b = scalar(total)
      y: i64[a, b] = 1
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: i32[n], k: i64[]) {
      x_there: i32[n] = cuda transfer(x)
      k_here: i64[] = transfer(k)
      doubled: i64[] = k_here[] * 2
      read a = scalar(doubled)
      total: i32[] = cuda sum(j < n: x_there[j])
      total_here: i32[] = transfer(total)
      read b = scalar(total_here)
      y: i64[a, b] = cuda 1
      return y
    })";
  EXPECT_THAT(After(PlaceOnGpu, kBefore), IsGraph(kAfter));
}

TEST(PlaceOnGpu, LeavesToTheCpuWhatHasNoGpuForm) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[n]) {
      negated: f32[n] = -x[i0]
      rest: f32[n] = update(x) over [n] rest[0] = rest[0] * negated[i0] + 1.0
      y: f32[n] = rest[i0] + negated[i0]
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[n]) {
      x_here: f32[n] = transfer(x)
      x_there: f32[n] = cuda transfer(x)
      negated: f32[n] = cuda -x_there[i0]
      negated_here: f32[n] = transfer(negated)
      rest: f32[n] = update(x_here) over [n] rest[0] = rest[0] * negated_here[i0] + 1.0
      rest_there: f32[n] = cuda transfer(rest)
      y: f32[n] = cuda rest_there[i0] + negated[i0]
      return y
    })";
  EXPECT_THAT(After(PlaceOnGpu, kBefore), IsGraph(kAfter));
}

}  // namespace
}  // namespace limber
