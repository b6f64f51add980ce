#include "compiler/backends/cpu/kernel_emitter.h"

#include <cstddef>
#include <utility>

#include "compiler/ir/rewrite.h"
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

// An activation is one long chain of dependent instructions, too long for the processor to overlap
// with the next trip's. From this cost up, a trip holds several chains side by side.
constexpr int kMinCostOfLongChain = 16;
constexpr int kChains = 4;

// Emits the loops of a nest over a box of its domain.
class NestWriter {
 public:
  NestWriter(ExprEmitter& emitter, const LoopNest& nest, const std::vector<LoopBounds>& box)
      : emitter_(emitter), nest_(nest), box_(box) {}

  void Write(int axis = 0) {
    if (axis == nest_.variables.rank()) return WriteStore();
    const Dim variable = nest_.variables[axis];
    auto inner = [&] { Write(axis + 1); };
    if (variable.constant()) return inner();

    emitter_.Hoist(nest_.guard);
    if (nest_.guard.constant()) {
      emitter_.Hoist(nest_.offset);
      emitter_.Hoist(nest_.element);
    }
    if (axis == nest_.variables.rank() - 1 && nest_.innermost_is_parallel &&
        PrefersLanesAlong(nest_.element, variable)) {
      emitter_.VectorLoop(variable, box_[axis],
                          emitter_.ChooseLanes(variable, ReducesPerElement(variable)), inner,
                          Chains());
    } else {
      emitter_.ScalarLoop(variable, box_[axis], inner);
    }
  }

 private:
  bool ReducesPerElement(Dim innermost) const {
    bool reduces = false;
    ForEachPart(nest_.element, [&](Expr part) {
      reduces |= part.op() == Op::kReduce && part.DependsOn(innermost);
    });
    return reduces;
  }

  int Chains() const {
    const Expr element = nest_.element;
    if (element.Contains(Op::kReduce) || element.Contains(Op::kIf) || element.Contains(Op::kMath))
      return 1;
    // Several vectors of narrow integers are also packed together more cheaply than apart.
    const bool packs = IsInteger(element.dtype()) && ByteSize(element.dtype()) <= 2;
    const bool is_long = element.dtype() == DType::kFloat32 && Cost(element) >= kMinCostOfLongChain;
    return packs || is_long ? kChains : 1;
  }

  void WriteStore() {
    emitter_.Where(emitter_.Emit(nest_.guard),
                   [&] { emitter_.Store(nest_.target, nest_.offset, nest_.element); });
  }

  ExprEmitter& emitter_;
  const LoopNest& nest_;
  const std::vector<LoopBounds>& box_;
};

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

// Cuts the box down to one task's share, along the outermost axis that is long enough in this run.
void TakeShare(LlvmFunction& code, const Shape& variables, const LlvmValue& task,
               const LlvmValue& tasks, std::vector<LoopBounds>& box) {
  const int innermost = variables.rank() - 1;
  const int candidates =
      innermost + (innermost > 0 && (variables[-1].extent() < kMinDividedRow).proved() ? 0 : 1);
  auto granule = [&](int axis) { return I64(axis == innermost ? kLoopGranule : 1); };
  const LlvmValue enough = code.Binary("mul", tasks, I64(kStepsPerTask));
  LlvmValue best_axis = I64(0);
  LlvmValue best_steps = I64(0);
  for (int axis = candidates - 1; axis >= 0; --axis) {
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
  for (int axis = 0; axis < candidates; ++axis) {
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
  std::vector<LoopBounds> box;
  if (shared) code.AtEntry([&] { code.Do("%launch = load ptr, ptr %closure"); });
  for (Dim variable : nest.variables) box.push_back({I64(0), emitter.Emit(variable.extent())});
  if (shared) {
    const LlvmValue tasks = code.Field(Parameter(kPointer, "closure"), sizeof(void*), kI64);
    TakeShare(code, nest.variables, Parameter(kI64, "task"), tasks, box);
  }
  emitter.AllowStopping();
  if (nest.sequential) emitter.SetMutable(nest.target);
  NestWriter writer(emitter, nest, box);
  UnlessEmpty(code, box, [&] { writer.Write(); });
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
    return LoopBounds{begin, code.Binary("add", begin, count), /*ragged=*/true};
  };
  const std::vector<LoopBounds> box = {
      span(field(offsetof(cpu::Tile, batch)), I64(1)),
      span(field(offsetof(cpu::Tile, row)), field(offsetof(cpu::Tile, rows))),
      span(field(offsetof(cpu::Tile, column)), field(offsetof(cpu::Tile, columns)))};

  // The tile's place and stride are only known here, so they are bound as loop variables are.
  auto bound = [&](const LlvmValue& value) {
    const Dim variable = Dim::FreshIndex(Range::kHighest);
    emitter.Bind(variable, value);
    return variable;
  };
  const Dim first_row = bound(box[1].begin);
  const Dim first_column = bound(box[2].begin);
  const Dim row_stride = bound(field(offsetof(cpu::Tile, row_stride)));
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
  NestWriter writer(emitter, nest, box);
  UnlessEmpty(code, box, [&] { writer.Write(); });
  return code.Finish();
}

}  // namespace

std::string EmitNestKernel(const LoopNest& nest, const KernelContext& kernel) {
  const std::string signature = absl::StrCat("void ", kKernelPlaceholder, "(ptr %launch)");
  const Dim work = Work(nest);
  if (nest.sequential || nest.variables.empty() || (work < 2 * kWorkPerTask).proved()) {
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
  LlvmFunction code(absl::StrCat("void ", kKernelPlaceholder, "(ptr %launch)"));
  ExprEmitter emitter(code, kernel);
  std::string callbacks;
  std::vector<LlvmValue> fields;
  for (const Call::Argument& argument : call.arguments) {
    const std::string callback = absl::StrCat(kKernelPlaceholder, ".field", fields.size());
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
  code.Do("call void @", kRoutinePrefix, call.routine, "(ptr %launch, ", code.Struct(fields), ")");
  return code.Finish() + callbacks;
}

}  // namespace limber
