#include "compiler/backends/cpu/cpu_backend.h"
#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

void Precompute(Graph& graph) { PrecomputeConstants(graph, *NewCpuBackend(Precision::kFloat32)); }

TEST(PrecomputeConstants, ComputesWhatReadsOnlyConstants) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[n, 2]) {
      w: f32[2, 2] = const {1, 2, 3, 4}
      squares: f32[2, 2] = w[i0, i1] * w[i0, i1]
      totals: f32[2] = sum(k < 2: squares[k, i0])
      y: f32[n, 2] = x[i0, i1] * totals[i1]
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[n, 2]) {
      totals: f32[2] = const {10, 20}
      y: f32[n, 2] = x[i0, i1] * totals[i1]
      return y
    })";
  EXPECT_THAT(After(Precompute, kBefore), IsGraph(kAfter));
}

TEST(PrecomputeConstants, LeavesSizesFaultsAndHugeBroadcastsToTheRun) {
  ExpectUnchanged(Precompute, R"(
    graph(x: f32[n]) {
      w: f32[2] = const {1, 2}
      scaled: f32[2] = w[i0] / f32(n)
      checked: f32[2] = w[i0] < 2 ? w[i0] : fault(f32, "too big")
      huge: f32[1000000, 2] = w[i1]
      return scaled, checked, huge
    })");
}

}  // namespace
}  // namespace limber
