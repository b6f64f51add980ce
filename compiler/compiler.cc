#include "compiler/compiler.h"

#include <algorithm>
#include <tuple>

#include "base/status_macros.h"
#include "compiler/backends/cpu/cpu_backend.h"
#include "compiler/backends/cuda/cuda_backend.h"
#include "compiler/emit/emit.h"
#include "compiler/ir/model_error.h"
#include "compiler/ir/verifier.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

struct Context {
  const Backend& backend;
  const Explain& explain;
  Precision precision;
  Masks masks;
  bool is_general;  // whether the graph is the general version of another
};

struct Pass {
  std::string_view name;
  void (*run)(Graph&, const Context&);
};

template <void (*kPass)(Graph&)>
void Run(Graph& graph, const Context&) {
  kPass(graph);
}

template <void (*kPass)(Graph&, const Backend&)>
void Run(Graph& graph, const Context& context) {
  kPass(graph, context.backend);
}

template <void (*kPass)(Graph&)>
void IfHalvesAreWidened(Graph& graph, const Context& context) {
  if (context.backend.WidensHalves()) kPass(graph);
}

void Lower(Graph& graph, const Context& context) { context.backend.Lower(graph, context.explain); }

void NarrowCachesIfAllowed(Graph& graph, const Context& context) {
  if (IsInteger(context.precision) && !context.is_general) NarrowCaches(graph);
}

void PackLiveRowsIfUseful(Graph& graph, const Context& context) {
  if (context.backend.SkipsMaskedKeys() && !context.is_general) PackLiveRows(graph);
}

// Whether siblings round their left factor alike shows only once their scales are constants.
void ShareRoundings(Graph& graph, const Context& context) {
  if (context.precision == Precision::kBFloat16) ShareEqualValues(graph);
}

// What nearly every pass leaves behind, and the next one should not have to look through.
void Simplify(Graph& graph) {
  InlineViews(graph);
  ShareEqualValues(graph);
}

// There are two rounds of lowering, since a layer's definition may hold matmuls.
constexpr Pass kPipeline[] = {
    {"import", [](Graph&, const Context&) {}},
    {"hoist-invariants", Run<HoistInvariants>},
    {"narrow-to-demand", Run<NarrowToDemand>},
    {"keep-float32", IfHalvesAreWidened<KeepFloat32>},
    {"narrow-constants", IfHalvesAreWidened<NarrowConstants>},
    {"simplify", Run<Simplify>},
    {"grow-in-place", Run<GrowInPlace>},
    {"shrink-broadcasts", Run<ShrinkBroadcasts>},
    {"recognize-attention",
     [](Graph& graph, const Context& context) { RecognizeAttention(graph, context.masks); }},
    {"pack-live-rows", PackLiveRowsIfUseful},
    {"narrow-caches", NarrowCachesIfAllowed},
    {"recognize-factors", Run<RecognizeFactors>},
    {"lower-layers", Lower},
    {"inline-views", Run<InlineViews>},
    {"recognize-matmul", Run<RecognizeMatMul>},
    {"lower-matmul", Lower},
    {"assign-layouts", Run<AssignLayouts>},
    {"share-equal-values", Run<ShareEqualValues>},
    {"read-matrices-in-place", Run<ReadMatricesInPlace>},
    {"precompute-constants", Run<PrecomputeConstants>},
    {"share-roundings", ShareRoundings},
    {"hoist-packing", Run<HoistInvariants>},
    {"fuse-producers", Run<FuseProducers>},
    {"split-long-reductions", Run<SplitLongReductions>},
    {"orient-tables", Run<OrientTables>},
    {"fuse-epilogues", Run<FuseEpilogues>},
    {"simplify-requantization", Run<SimplifyRequantization>},
    {"expand-tables", Run<ExpandTables>},
    {"alias-reshapes", Run<AliasReshapes>},
    {"place", [](Graph& graph, const Context& context) { context.backend.Place(graph); }},
};

std::unique_ptr<Backend> BackendFor(const CompileOptions& options) {
  const Precision precision = options.target.precision;
  if (options.target.device == Device::kCuda) return NewCudaBackend(precision);
  return NewCpuBackend(precision, options.emulation);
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

absl::Status CheckTarget(const Target& target) {
  const std::unique_ptr<Backend> backend = BackendFor({.target = target});
  if (backend->Offers(target.precision)) return absl::OkStatus();
  std::vector<std::string_view> offered;
  for (size_t i = 0; i < std::size(kPrecisionNames); ++i) {
    if (backend->Offers(static_cast<Precision>(i))) offered.push_back(kPrecisionNames[i]);
  }
  return absl::InvalidArgumentError(absl::StrCat("for the target ", Name(target.device),
                                                 ", the precision must be ",
                                                 absl::StrJoin(offered, " or ")));
}

absl::StatusOr<vm::ProgramImage> CompileGraph(Graph graph, const CompileOptions& options) {
  LIMBER_RETURN_IF_ERROR(CheckTarget(options.target));
  const std::unique_ptr<Backend> backend = BackendFor(options);
  const Explain silent;
  try {
    for (const Pass& pass : kPipeline) {
      for (Graph* version : Versions(graph)) {
        pass.run(
            *version,
            {*backend, version == &graph ? options.explain : silent, options.target.precision,
             options.skips_padding ? Masks::kAlsoFinite : Masks::kOnlyLowest, version != &graph});
        RemoveDeadNodes(*version);
      }
      if (options.after_pass) options.after_pass(pass.name, graph);
      if (options.verify) LIMBER_RETURN_IF_ERROR(Verify(graph));
    }
    if (graph.general != nullptr && !ReturnAlike(graph, *graph.general)) graph.general = nullptr;
    return EmitProgram(graph, *backend->NewCodeGenerator());
  } catch (const ModelError& error) {
    return absl::InvalidArgumentError(error.what());
  }
}

}  // namespace limber
