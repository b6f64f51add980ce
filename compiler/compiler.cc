#include "compiler/compiler.h"

#include <algorithm>
#include <tuple>

#include "compiler/emit/emit.h"
#include "compiler/ir/model_error.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

struct Pass {
  std::string_view name;
  void (*run)(Graph&, const Target&);
};

template <void (*kPass)(Graph&)>
void Always(Graph& graph, const Target&) {
  kPass(graph);
}

template <Device kDevice, void (*kPass)(Graph&)>
void Only(Graph& graph, const Target& target) {
  if (target.device == kDevice) kPass(graph);
}

// What nearly every pass leaves behind, and the next one should not have to look through.
void Simplify(Graph& graph) {
  InlineViews(graph);
  ShareEqualValues(graph);
}

constexpr Pass kPipeline[] = {
    {"import", [](Graph&, const Target&) {}},
    {"simplify", Always<Simplify>},
    {"grow-in-place", Always<GrowInPlace>},
    {"match-attention", MatchAttention},
    {"match-convolution", MatchConvolution},
    {"match-recurrent", Only<Device::kCpu, MatchRecurrent>},
    {"match-suppression", Always<MatchSuppression>},
    {"expand-composites", Always<ExpandComposites>},
    {"inline-views", Always<InlineViews>},
    {"match-matmul", MatchMatMul},
    {"lower-sorts", Always<LowerSorts>},
    {"assign-layouts", Always<AssignLayouts>},
    {"share-equal-values", Always<ShareEqualValues>},
    {"read-matrices-in-place", Always<ReadMatricesInPlace>},
    {"precompute-constants", Always<PrecomputeConstants>},
    {"fuse-producers", Always<FuseProducers>},
    {"orient-tables", Always<OrientTables>},
    {"fuse-epilogues", Always<FuseEpilogues>},
    {"expand-tables", Always<ExpandTables>},
    {"alias-reshapes", Always<AliasReshapes>},
    {"place-on-gpu", Only<Device::kCuda, PlaceOnGpu>},
};

std::vector<CpuTarget> Targets(const CompileOptions& options) {
  if (options.emulate_avx512) return {{kAvx2Target.instruction_set, kAvx512Target.vector_lanes}};
  return {kAvx2Target, kAvx512Target};
}

// Whether one signature can serve both versions. Otherwise the sizes that `graph` takes as equal
// have to be.
bool ReturnAlike(const Graph& graph, const Graph& general) {
  auto kind = [](Value result) {
    return std::tuple(result.dtype(), result.type().is_sequence, result.type().is_optional);
  };
  return std::ranges::equal(graph.body.results, general.body.results, {}, kind, kind) &&
         std::ranges::equal(graph.states, general.states, {}, &StateTensor::appended_axis,
                            &StateTensor::appended_axis);
}

}  // namespace

std::vector<std::string_view> PassNames() {
  std::vector<std::string_view> names;
  for (const Pass& pass : kPipeline) names.push_back(pass.name);
  return names;
}

absl::StatusOr<vm::ProgramImage> CompileGraph(Graph graph, const CompileOptions& options) {
  try {
    for (const Pass& pass : kPipeline) {
      for (Graph* version : Versions(graph)) {
        pass.run(*version, options.target);
        RemoveDeadNodes(*version);
      }
      if (options.after_pass) options.after_pass(pass.name, graph);
    }
    if (graph.general != nullptr && !ReturnAlike(graph, *graph.general)) graph.general = nullptr;
    return EmitProgram(graph, Targets(options), options.target.device);
  } catch (const ModelError& error) {
    return absl::InvalidArgumentError(error.what());
  }
}

}  // namespace limber
