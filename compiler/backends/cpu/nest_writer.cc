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

// So few that the cache still has them after the interior.
constexpr int kRowsThatShareMasks = 32;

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
  NestWriter(LlvmFunction& code, ExprEmitter& emitter, LoopNest nest,
             const std::vector<LoopBounds>& box)
      : code_(code), emitter_(emitter), nest_(std::move(nest)), box_(box) {
    if (nest_.variables.empty()) return;
    gather_ = CheckedGather(nest_);
    along_lanes_ = !innermost().constant() && nest_.innermost_is_parallel && !gather_ &&
                   PrefersLanesAlong(nest_.element, innermost());
    if (!along_lanes_) return;
    nest_.element = BranchBeforeMasking(UnrollWindows(nest_.element, innermost()), innermost());
    if (!nest_.guard.constant()) return;
    has_parts_ =
        SeamOf(nest_.element, innermost()) && !(innermost().extent() < kLoopGranule).proved();
    if (!has_parts_) interior_ = InteriorOf(nest_);
  }

  void Write(int axis = 0) {
    const int rank = nest_.variables.rank();
    if (axis == rank) {
      PrefetchGatheredRow();
      return WriteStore(nest_.element);
    }
    const Dim variable = nest_.variables[axis];
    auto inner = [&] { Write(axis + 1); };
    if (variable.constant()) return inner();

    Hoist(nest_.element);
    if (axis == rank - 2 && HasStraightBorders()) return WriteRowsApart();
    if (axis < rank - 1 || !along_lanes_) return emitter_.ScalarLoop(variable, box_[axis], inner);
    if (has_parts_) return WriteParts(nest_.element, box_.back());
    if (interior_) return WriteApart([](Body row) { row(); });
    WriteLanes(nest_.element, box_.back(), Chains(nest_.element));
  }

 private:
  using Body = LlvmFunction::Body;

  void Hoist(Expr element) {
    emitter_.Hoist(nest_.guard);
    if (!nest_.guard.constant()) return;
    emitter_.Hoist(nest_.offset);
    emitter_.Hoist(element);
  }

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
    const LlvmValue middle = code_.Clamp(emitter_.Emit(*seam), bounds.begin, bounds.end);
    WriteParts(element.operand(1), {bounds.begin, middle, LoopBounds::kRagged});
    WriteParts(element.operand(2), {middle, bounds.end, LoopBounds::kRagged});
  }

  // Whether all rows have the same interior, and nothing else is worth computing once for each.
  bool HasStraightBorders() const {
    const Dim row = nest_.variables[-2];
    auto is_of_row_alone = [&](Expr part) {
      return part.op() == Op::kReduce && part.DependsOn(row) && !part.DependsOn(innermost());
    };
    return interior_ && !nest_.sequential && !interior_->first.DependsOn(row) &&
           !interior_->end.DependsOn(row) &&
           std::ranges::none_of(CertainParts(nest_.element), is_of_row_alone);
  }

  // Each vector of a border runs down some rows, which all share its masks.
  void WriteRowsApart() {
    const LoopBounds& all = box_.end()[-2];
    code_.ForStrided(all.begin, all.end, I64(kRowsThatShareMasks), [&](const LlvmValue& begin) {
      const LlvmValue end = code_.Binary("add", begin, I64(kRowsThatShareMasks));
      const LoopBounds rows = {begin, code_.Intrinsic("smin", {end, all.end})};
      emitter_.InScope([&] {
        WriteApart([&](Body row) { emitter_.ScalarLoop(nest_.variables[-2], rows, row); });
      });
    });
  }

  // The interior takes whole vectors. The borders before and after it are two trips of a loop, so
  // that their code is written once.
  void WriteApart(absl::FunctionRef<void(Body)> for_each_row) {
    const LlvmValue& begin = box_.back().begin;
    const LlvmValue& end = box_.back().end;
    const Expr element = interior_->element;
    const int lanes = Lanes(element);
    auto in_whole_vectors = [&](const LlvmValue& position, const LlvmValue& from) {
      const LlvmValue distance = code_.Binary("sub", position, from);
      return code_.Binary("add", from, code_.Binary("and", distance, I64(-lanes)));
    };
    const LlvmValue past_border = code_.Binary(
        "add", code_.Clamp(emitter_.Emit(interior_->first), begin, end), I64(lanes - 1));
    const LlvmValue first = code_.Clamp(in_whole_vectors(past_border, begin), begin, end);
    const LlvmValue last =
        in_whole_vectors(code_.Clamp(emitter_.Emit(interior_->end), first, end), first);
    code_.If(code_.Compare("icmp slt", first, last), [&] {
      for_each_row([&] {
        emitter_.InScope([&] {
          Hoist(element);
          WriteLanes(element, {first, last, LoopBounds::kWholeVectors}, Chains(element));
        });
      });
    });
    code_.For(I64(0), I64(2), 1, [&](const LlvmValue& side) {
      const LlvmValue is_before = code_.Compare("icmp eq", side, I64(0));
      const LoopBounds border = {code_.Select(is_before, begin, last),
                                 code_.Select(is_before, first, end), LoopBounds::kRagged};
      emitter_.VectorLoop(innermost(), border, Lanes(nest_.element),
                          [&] { for_each_row([&] { WriteStore(nest_.element); }); });
    });
  }

  // Reading a row out of order gives the processor no hint, so the next row is fetched in order.
  void PrefetchGatheredRow() {
    if (nest_.variables.rank() < 2) return;
    if (!gather_ || gather_->operand(0).op() != Op::kAdd) return;
    const Dim row = nest_.variables[-2];
    const Expr start = gather_->operand(0).operand(1);
    if (!start.size() || !start.DependsOn(row) || start.DependsOn(innermost())) return;
    emitter_.Prefetch(gather_->tensor(), Substitute(start, {row}, {row + 1}) + innermost());
  }

  void WriteStore(Expr element) {
    emitter_.Where(emitter_.Emit(nest_.guard),
                   [&] { emitter_.Store(nest_.target, nest_.offset, element); });
  }

  LlvmFunction& code_;
  ExprEmitter& emitter_;
  LoopNest nest_;
  const std::vector<LoopBounds>& box_;
  std::optional<Expr> gather_;
  bool along_lanes_ = false;
  bool has_parts_ = false;
  std::optional<Interior> interior_;
};

}  // namespace

void WriteNest(LlvmFunction& code, ExprEmitter& emitter, LoopNest nest,
               const std::vector<LoopBounds>& box) {
  NestWriter(code, emitter, std::move(nest), box).Write();
}

}  // namespace limber
