#include "compiler/compiler.h"

#include "compiler/emit/emit.h"
#include "compiler/ir/model_error.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

struct Pass {
  std::string_view name;
  void (*run)(Graph&);
};

// What nearly every pass leaves behind, and the next one should not have to look through.
void Simplify(Graph& graph) {
  InlineViews(graph);
  ShareEqualValues(graph);
}

constexpr Pass kPipeline[] = {
    {"import", [](Graph&) {}},
    {"simplify", Simplify},
    {"append-to-states", AppendToStates},
    {"match-attention", MatchAttention},
    {"match-convolution", MatchConvolution},
    {"match-recurrent", MatchRecurrent},
    {"match-suppression", MatchSuppression},
    {"expand-composites", ExpandComposites},
    {"inline-views", InlineViews},
    {"match-matmul", MatchMatMul},
    {"lower-sorts", LowerSorts},
    {"assign-layouts", AssignLayouts},
    {"share-equal-values", ShareEqualValues},
    {"read-matrices-in-place", ReadMatricesInPlace},
    {"precompute-constants", PrecomputeConstants},
    {"fuse-producers", FuseProducers},
    {"orient-tables", OrientTables},
    {"fuse-epilogues", FuseEpilogues},
    {"expand-tables", ExpandTables},
    {"alias-reshapes", AliasReshapes},
};

std::vector<CpuTarget> Targets(const CompileOptions& options) {
  if (options.emulate_avx512) return {{kAvx2Target.instruction_set, kAvx512Target.vector_lanes}};
  return {kAvx2Target, kAvx512Target};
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
      pass.run(graph);
      RemoveDeadNodes(graph);
      if (options.after_pass) options.after_pass(pass.name, graph);
    }
    return EmitProgram(graph, Targets(options));
  } catch (const ModelError& error) {
    return absl::InvalidArgumentError(error.what());
  }
}

}  // namespace limber
