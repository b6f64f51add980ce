#include "compiler/backends/cpu/nest_writer.h"

#include <algorithm>

#include "compiler/backends/cpu/windows.h"
#include "compiler/ir/rewrite.h"

namespace limber {
namespace {

// An activation is one long chain of dependent instructions, too long for the processor to overlap
// with the next trip's. From this cost up, a trip holds several chains side by side.
constexpr int kMinCostOfLongChain = 16;

// Past this, reductions side by side would spill more than they overlap.
constexpr int kMaxCostOfReductionsAbreast = 64;

bool ReducesPerElement(Expr element, Dim variable) {
  bool reduces = false;
  ForEachPart(element,
              [&](Expr part) { reduces |= part.op() == Op::kReduce && part.DependsOn(variable); });
  return reduces;
}

// The load of a nest that only moves elements, from positions that it has to check first. Scalar
// code keeps more of those loads in flight than a gather does.
std::optional<Expr> CheckedGather(const LoopNest& nest) {
  Expr element = nest.element;
  while (element.op() == Op::kIf) element = element.operand(1);
  const bool is_one = nest.element.Contains(Op::kFault) && element.op() == Op::kLoad &&
                      !Stride(element.operand(0), nest.variables[-1]);
  return is_one ? std::optional(element) : std::nullopt;
}

class NestWriter {
 public:
  NestWriter(LlvmFunction& code, ExprEmitter& emitter, const LoopNest& nest,
             const std::vector<LoopBounds>& box)
      : code_(code), emitter_(emitter), nest_(nest), box_(box) {}

  void Write(int axis, bool along_lanes) {
    if (axis == nest_.variables.rank()) {
      PrefetchGatheredRow();
      return WriteStore(nest_.element);
    }
    const Dim variable = nest_.variables[axis];
    auto inner = [&] { Write(axis + 1, along_lanes); };
    if (variable.constant()) return inner();

    emitter_.Hoist(nest_.guard);
    if (nest_.guard.constant()) {
      emitter_.Hoist(nest_.offset);
      emitter_.Hoist(nest_.element);
    }
    if (axis < nest_.variables.rank() - 1 || !along_lanes)
      return emitter_.ScalarLoop(variable, box_[axis], inner);
    if (nest_.guard.constant() && SeamOf(nest_.element, variable) &&
        !(variable.extent() < kLoopGranule).proved())
      return WriteParts(nest_.element, box_.back());
    const std::optional<Interior> interior =
        nest_.guard.constant() ? InteriorOf(nest_) : std::nullopt;
    if (interior) return WriteApart(*interior);
    WriteLanes(nest_.element, box_.back(), Chains(nest_.element));
  }

 private:
  Dim innermost() const { return nest_.variables[-1]; }

  int Lanes(Expr element) const {
    return emitter_.ChooseLanes(innermost(), ReducesPerElement(element, innermost()));
  }

  int Chains(Expr element) const {
    if (element.Contains(Op::kMath)) return 1;
    if (ReducesPerElement(element, innermost())) {
      const bool is_wide_already = Lanes(element) > emitter_.ChooseLanes(innermost(), false);
      return is_wide_already || Cost(element) > kMaxCostOfReductionsAbreast ? 1 : kAccumulators;
    }
    if (element.Contains(Op::kReduce) || element.Contains(Op::kIf)) return 1;
    // Several vectors of narrow integers are also packed together more cheaply than apart.
    const bool packs = IsInteger(element.dtype()) && ByteSize(element.dtype()) <= 2;
    const bool is_long = element.dtype() == DType::kFloat32 && Cost(element) >= kMinCostOfLongChain;
    return packs || is_long ? kAccumulators : 1;
  }

  void WriteLanes(Expr element, const LoopBounds& bounds, int chains) {
    emitter_.VectorLoop(innermost(), bounds, Lanes(element), [&] { WriteStore(element); }, chains);
  }

  // Each part of a concatenation gets a loop of its own.
  void WriteParts(Expr element, const LoopBounds& bounds) {
    const std::optional<Dim> seam = SeamOf(element, innermost());
    if (!seam) return WriteLanes(element, bounds, Chains(element));
    const LlvmValue middle = Clamped(emitter_.Emit(*seam), bounds.begin, bounds.end);
    WriteParts(element.operand(1), {bounds.begin, middle, LoopBounds::kRagged});
    WriteParts(element.operand(2), {middle, bounds.end, LoopBounds::kRagged});
  }

  LlvmValue Clamped(const LlvmValue& x, const LlvmValue& least, const LlvmValue& most) {
    return code_.Intrinsic("smin", {code_.Intrinsic("smax", {x, least}), most});
  }

  // The interior takes whole vectors. The borders before and after it are two trips of a loop, so
  // that their code is written once.
  void WriteApart(const Interior& interior) {
    const LlvmValue& begin = box_.back().begin;
    const LlvmValue& end = box_.back().end;
    const int lanes = Lanes(interior.element);
    auto clamped = [&](const LlvmValue& x, const LlvmValue& least) {
      return Clamped(x, least, end);
    };
    auto in_whole_vectors = [&](const LlvmValue& position, const LlvmValue& from) {
      const LlvmValue distance = code_.Binary("sub", position, from);
      return code_.Binary("add", from, code_.Binary("and", distance, I64(-lanes)));
    };
    const LlvmValue past_border =
        code_.Binary("add", clamped(emitter_.Emit(interior.first), begin), I64(lanes - 1));
    const LlvmValue first = clamped(in_whole_vectors(past_border, begin), begin);
    const LlvmValue last = in_whole_vectors(clamped(emitter_.Emit(interior.end), first), first);
    code_.For(I64(0), I64(2), 1, [&](const LlvmValue& side) {
      const LlvmValue is_before = code_.Compare("icmp eq", side, I64(0));
      WriteLanes(nest_.element,
                 {code_.Select(is_before, begin, last), code_.Select(is_before, first, end),
                  LoopBounds::kRagged},
                 1);
      code_.If(is_before, [&] {
        emitter_.VectorLoop(
            innermost(), {first, last, LoopBounds::kWholeVectors}, lanes,
            [&] { WriteStore(interior.element); }, Chains(interior.element));
      });
    });
  }

  // Reading a row out of order gives the processor no hint, so the next row is fetched in order.
  void PrefetchGatheredRow() {
    if (nest_.variables.rank() < 2) return;
    const std::optional<Expr> load = CheckedGather(nest_);
    if (!load || load->operand(0).op() != Op::kAdd) return;
    const Dim row = nest_.variables[-2];
    const Expr start = load->operand(0).operand(1);
    if (!start.size() || !start.DependsOn(row) || start.DependsOn(innermost())) return;
    emitter_.Prefetch(load->tensor(), Substitute(start, {row}, {row + 1}) + innermost());
  }

  void WriteStore(Expr element) {
    emitter_.Where(emitter_.Emit(nest_.guard),
                   [&] { emitter_.Store(nest_.target, nest_.offset, element); });
  }

  LlvmFunction& code_;
  ExprEmitter& emitter_;
  const LoopNest& nest_;
  const std::vector<LoopBounds>& box_;
};

}  // namespace

void WriteNest(LlvmFunction& code, ExprEmitter& emitter, LoopNest nest,
               const std::vector<LoopBounds>& box) {
  const bool along_lanes =
      !nest.variables.empty() && !nest.variables[-1].constant() && nest.innermost_is_parallel &&
      PrefersLanesAlong(nest.element, nest.variables[-1]) && !CheckedGather(nest);
  if (along_lanes) {
    const Dim innermost = nest.variables[-1];
    nest.element = BranchBeforeMasking(UnrollWindows(nest.element, innermost), innermost);
  }
  NestWriter(code, emitter, nest, box).Write(0, along_lanes);
}

}  // namespace limber
