#include "compiler/backends/cpu/kernel_emitter.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "compiler/backends/cpu/chain_calls.h"
#include "compiler/backends/cpu/nest_writer.h"
#include "compiler/backends/cpu/tiled_nest.h"
#include "compiler/ir/rewrite.h"
#include "kernels/cpu/bands.h"
#include "kernels/cpu/routines.h"

namespace limber {
namespace {

using primitive::Call;

// About a microsecond, which is what it costs to hand work to another thread.
constexpr int64_t kWorkPerTask = 1 << 15;

// An axis with this many steps for each task divides evenly enough.
constexpr int64_t kStepsPerTask = 8;

// A fixed innermost loop that is shorter is never cut, so that its bounds stay constants.
constexpr int64_t kMinDividedRow = 1024;

LlvmValue Parameter(LlvmType type, std::string_view name) {
  return {type, absl::StrCat("%", name)};
}

// Hoisting evaluates loads before the loops, so nothing may run if one of them is empty.
void UnlessEmpty(LlvmFunction& code, const std::vector<LoopBounds>& box, LlvmFunction::Body body) {
  LlvmValue filled{kI1, "true"};
  for (const LoopBounds& bounds : box)
    filled = code.Binary("and", filled, code.Compare("icmp slt", bounds.begin, bounds.end));
  code.If(filled, body);
}

// The loops that threads may share, innermost first.
std::vector<int> SharedAxes(const LoopNest& nest) {
  std::vector<int> axes;
  for (int axis = nest.variables.rank() - 1; axis >= 0; --axis) {
    if (!nest.sequential || std::ranges::count(nest.independent, nest.variables[axis]) != 0)
      axes.push_back(axis);
  }
  if (axes.size() > 1 && axes[0] == nest.variables.rank() - 1 &&
      (nest.variables[-1].extent() < kMinDividedRow).proved())
    axes.erase(axes.begin());
  return axes;
}

// Cuts the box down to one task's share, along the outermost axis that is long enough in this run.
void TakeShare(LlvmFunction& code, const LoopNest& nest,
               const std::optional<Transposition>& transposition, const LlvmValue& task,
               const LlvmValue& tasks, std::vector<LoopBounds>& box) {
  const std::vector<int> axes = SharedAxes(nest);
  auto granule = [&](int axis) {
    const bool is_adjacent =
        axis == nest.variables.rank() - 1 || (transposition && axis == transposition->axis);
    return I64(is_adjacent ? kLoopGranule : 1);
  };
  const LlvmValue enough = code.Binary("mul", tasks, I64(kStepsPerTask));
  LlvmValue best_axis = I64(0);
  LlvmValue best_steps = I64(0);
  for (const int axis : axes) {
    const LlvmValue steps = code.Binary(
        "add", code.Binary("sdiv", code.Binary("sub", box[axis].end, I64(1)), granule(axis)),
        I64(1));
    const LlvmValue better =
        code.Compare("icmp sge", steps, code.Intrinsic("smin", {best_steps, enough}));
    best_axis = code.Select(better, I64(axis), best_axis);
    best_steps = code.Select(better, steps, best_steps);
  }
  auto step_of = [&](const LlvmValue& number) {
    return code.Binary("sdiv", code.Binary("mul", best_steps, number), tasks);
  };
  const LlvmValue first = step_of(task);
  const LlvmValue last = step_of(code.Binary("add", task, I64(1)));
  for (const int axis : axes) {
    const LlvmValue chosen = code.Compare("icmp eq", best_axis, I64(axis));
    const LlvmValue end =
        code.Intrinsic("smin", {code.Binary("mul", last, granule(axis)), box[axis].end});
    box[axis].begin = code.Select(chosen, code.Binary("mul", first, granule(axis)), I64(0));
    box[axis].end = code.Select(chosen, end, box[axis].end);
  }
}

std::string EmitNestFunction(std::string signature, const LoopNest& nest,
                             const KernelContext& kernel, bool shared) {
  LlvmFunction code(std::move(signature));
  ExprEmitter emitter(code, kernel);
  const std::optional<Transposition> transposition = FindTransposition(nest);
  std::vector<LoopBounds> box;
  if (shared) code.AtEntry([&] { code.Do("%launch = load ptr, ptr %closure"); });
  for (Dim variable : nest.variables) box.push_back({I64(0), emitter.Emit(variable.extent())});
  if (shared) {
    const LlvmValue tasks = code.Field(Parameter(kPointer, "closure"), sizeof(void*), kI64);
    TakeShare(code, nest, transposition, Parameter(kI64, "task"), tasks, box);
  }
  emitter.AllowStopping();
  if (nest.sequential) emitter.SetMutable(nest.target);
  UnlessEmpty(code, box, [&] {
    if (transposition) return WriteTiledNest(code, emitter, nest, *transposition, box);
    WriteNest(code, emitter, nest, box);
  });
  return code.Finish();
}

std::string EmitLocator(std::string_view name, const Call::Matrices& matrices,
                        const KernelContext& kernel) {
  LlvmFunction code(absl::StrCat("ptr ", name, "(ptr %launch, i64 %batch)"));
  ExprEmitter emitter(code, kernel);
  emitter.Bind(Dim::Index(0, matrices.batches), Parameter(kI64, "batch"));
  const LlvmValue base = emitter.AddressOf(matrices.buffer);
  return code.Finish(absl::StrCat(code.Address(base, LlvmType::Stored(matrices.buffer.dtype()),
                                               emitter.Emit(matrices.offset))));
}

std::string EmitHook(std::string_view name, const Call::Hook& hook, const KernelContext& kernel) {
  LlvmFunction code(absl::StrCat("void ", name, "(ptr %launch, ptr %tile)"));
  ExprEmitter emitter(code, kernel);
  LoopNest nest = LowerHook(hook, kernel.buffers);
  auto field = [&](size_t offset, LlvmType type = kI64) {
    return code.Field(Parameter(kPointer, "tile"), offset, type);
  };
  auto span = [&](const LlvmValue& begin, const LlvmValue& count) {
    return LoopBounds{begin, code.Binary("add", begin, count), LoopBounds::kRagged};
  };
  const std::vector<LoopBounds> box = {
      span(field(offsetof(cpu::Tile, batch)), I64(1)),
      span(field(offsetof(cpu::Tile, row)), field(offsetof(cpu::Tile, rows))),
      span(field(offsetof(cpu::Tile, column)), field(offsetof(cpu::Tile, columns)))};

  const Dim first_row = emitter.Name(box[1].begin);
  const Dim first_column = emitter.Name(box[2].begin);
  const Dim row_stride = emitter.Name(field(offsetof(cpu::Tile, row_stride)));
  const Dim in_tile =
      (nest.variables[1] - first_row) * row_stride + nest.variables[2] - first_column;
  const Value tile(Type{DType::kFloat32, {Range::kHighest}});
  emitter.SetLocal(tile, field(offsetof(cpu::Tile, data), kPointer));
  nest.element = Rewrite(
      nest.element, [&](Expr part) { return part.op() == Op::kTile ? tile[{in_tile}] : part; });
  if (!nest.target) {
    nest.target = tile;
    nest.offset = in_tile;
  }
  UnlessEmpty(code, box, [&] { WriteNest(code, emitter, nest, box); });
  return code.Finish();
}

void Invoke(LlvmFunction& code, std::string_view routine, absl::Span<const LlvmValue> fields,
            std::string_view band) {
  code.Do("call void @", kRoutinePrefix, routine, "(ptr %launch, ", code.Struct(fields), ", ptr ",
          band, ")");
}

std::string EmitCall(std::string_view name, const Call& call, const KernelContext& kernel,
                     bool is_stage) {
  LlvmFunction code(absl::StrCat("void ", name, "(ptr %launch", is_stage ? ", ptr %band)" : ")"));
  ExprEmitter emitter(code, kernel);
  std::string callbacks;
  std::vector<LlvmValue> fields;
  for (const Call::Argument& argument : call.arguments) {
    const std::string callback = absl::StrCat(name, ".field", fields.size());
    std::visit(Overloaded{[&](Dim size) { fields.push_back(emitter.Emit(size)); },
                          [&](Value tensor) {
                            fields.push_back(tensor ? emitter.AddressOf(tensor) : I64(0));
                          },
                          [&](const Call::Matrices& matrices) {
                            callbacks += EmitLocator(callback, matrices, kernel);
                            fields.push_back({kPointer, callback});
                            fields.push_back(emitter.Emit(matrices.row_stride));
                          },
                          [&](const Call::Hook& hook) {
                            callbacks += EmitHook(callback, hook, kernel);
                            fields.push_back({kPointer, callback});
                          }},
               argument.value);
  }
  Invoke(code, call.routine, fields, is_stage ? "%band" : "null");
  return code.Finish() + callbacks;
}

template <typename>
using Emitted = LlvmValue;

std::string EmitChain(const Chain& chain, const KernelContext& kernel) {
  LlvmFunction code(absl::StrCat("void ", kKernelPlaceholder, "(ptr %launch)"));
  ExprEmitter emitter(code, kernel);
  std::string functions;
  std::vector<cpu::StageOf<Emitted>> stages;
  for (const Chain::Stage& stage : chain.stages) {
    const std::string name = absl::StrCat(kKernelPlaceholder, ".stage", stages.size());
    functions += EmitCall(name, stage.call, kernel, /*is_stage=*/true);
    auto emit = [&](auto... sizes) { return ConvolutionAxisOf<Emitted>{emitter.Emit(sizes)...}; };
    stages.push_back({.run = {kPointer, name},
                      .height = std::apply(emit, boost::pfr::structure_tie(stage.height)),
                      .width = emitter.Emit(stage.width),
                      .pixel_bytes = emitter.Emit(stage.pixel_bytes),
                      .result = I64(kernel.arguments.buffers.NumberOf(stage.result))});
  }
  // By now the stages have named all their buffers.
  const cpu::BandsCall<Emitted> head = {
      .buffers = I64(std::ssize(kernel.arguments.buffers.items())),
      .images = emitter.Emit(chain.images),
      .stages = I64(std::ssize(stages))};
  std::vector<LlvmValue> fields;
  auto add = [&](std::string_view, const LlvmValue& field) { fields.push_back(field); };
  ForEachField(head, add);
  for (const auto& stage : stages) ForEachField(stage, add);
  Invoke(code, kBandsRoutine, fields, "null");
  return code.Finish() + functions;
}

}  // namespace

std::string EmitNestKernel(const LoopNest& nest, const KernelContext& kernel) {
  const std::string signature = absl::StrCat("void ", kKernelPlaceholder, "(ptr %launch)");
  const Dim work = Work(nest);
  if (SharedAxes(nest).empty() || (work < 2 * kWorkPerTask).proved()) {
    return EmitNestFunction(signature, nest, kernel, /*shared=*/false);
  }
  const std::string task = absl::StrCat(kKernelPlaceholder, ".task");
  LlvmFunction code(signature);
  const LlvmValue launch = Parameter(kPointer, "launch");
  const LlvmValue runtime = code.Field(launch, offsetof(abi::Launch, runtime), kPointer);
  const LlvmValue threads = code.Field(runtime, offsetof(abi::Runtime, threads), kI64);
  const LlvmValue worthwhile =
      code.Binary("sdiv", ExprEmitter(code, kernel).Emit(work), I64(kWorkPerTask));
  const LlvmValue tasks =
      code.Intrinsic("smax", {code.Intrinsic("smin", {worthwhile, threads}), I64(1)});
  const LlvmValue closure = code.Struct({launch, tasks});
  code.If(
      code.Compare("icmp eq", tasks, I64(1)),
      [&] { code.Do("call void ", task, "(", closure, ", i64 0, ptr null)"); },
      [&] {
        const LlvmValue parallel_for =
            code.Field(runtime, offsetof(abi::Runtime, parallel_for), kPointer);
        code.Do("call void ", parallel_for.name, "(", runtime, ", ", tasks, ", ptr ", task, ", ",
                closure, ")");
      });
  return code.Finish() +
         EmitNestFunction(absl::StrCat("void ", task, "(ptr %closure, i64 %task, ptr %scratch)"),
                          nest, kernel, /*shared=*/true);
}

std::string EmitCallKernel(const Call& call, const KernelContext& kernel) {
  if (const std::optional<Chain> chain = AsChain(call)) return EmitChain(*chain, kernel);
  return EmitCall(kKernelPlaceholder, call, kernel, /*is_stage=*/false);
}

std::vector<std::string> RoutinesOf(const Call& call) {
  std::vector<std::string> routines;
  for (const Call& stage : StagesOf(call)) routines.push_back(stage.routine);
  if (routines.size() > 1) routines.emplace_back(kBandsRoutine);
  return routines;
}

}  // namespace limber
