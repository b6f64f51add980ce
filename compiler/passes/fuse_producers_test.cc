#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

TEST(FuseProducers, MakesOneKernelOfANorm) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[n, 64]) {
      squares: f32[n, 64] = x[i0, i1] * x[i0, i1]
      total: f32[n, 1] = sum(k < 64: squares[i0, k])
      y: f32[n, 64] = x[i0, i1] / sqrt(total[i0, 0])
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[n, 64]) {
      y: f32[n, 64] = x[i0, i1] / sqrt(sum(k < 64: x[i0, k] * x[i0, k]))
      return y
    })";
  EXPECT_THAT(After(FuseProducers, kBefore), IsGraph(kAfter));
}

TEST(FuseProducers, KeepsAReductionThatEveryRowWouldRepeat) {
  ExpectUnchanged(FuseProducers, R"(
    graph(x: f32[n, 64]) {
      total: f32[1, 64] = sum(k < n: x[k, i1])
      y: f32[n, 64] = x[i0, i1] / total[0, i1]
      return y
    })");
}

TEST(FuseProducers, KeepsWhatTwoKernelsRead) {
  ExpectUnchanged(FuseProducers, R"(
    graph(x: f32[n]) {
      shared: f32[n] = exp(x[i0])
      a: f32[n] = shared[i0] + 1
      b: f32[n] = shared[i0] - 1
      return a, b
    })");
}

TEST(FuseProducers, MovesNoReadPastAnUpdate) {
  ExpectUnchanged(FuseProducers, R"(
    graph(x: f32[n]) {
      before: f32[n] = -x[i0]
      updated: f32[n] = update(x) over [n/2] updated[i0] = 0
      y: f32[n] = before[i0] + updated[i0]
      return y
    })");
}

}  // namespace
}  // namespace limber
