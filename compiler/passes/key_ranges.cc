#include "compiler/passes/key_ranges.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/rewrite.h"
#include "compiler/passes/editing.h"

namespace limber {
namespace {

// Masks are minus infinity or the lowest float. Adding any real product to these changes nothing.
constexpr double kMasked = -0x1p100;

// Older models mask with -10000, and those of 16 bits with -65504.
constexpr double kFiniteGap = 5000;

// Whether the product stays of a moderate size in `part`, given that it does in the operands.
bool KeepsModerate(Expr part) {
  auto is_fixed = [](Expr x) { return x.indices().empty() && !x.Contains(Op::kTile); };
  switch (part.op()) {
    case Op::kTile:
    case Op::kAdd:
    case Op::kSubtract:
    case Op::kMaximum:
    case Op::kMinimum: return true;
    case Op::kCast: return IsFloat(part.dtype());
    case Op::kMultiply: return std::ranges::any_of(part.operands(), is_fixed);
    case Op::kDivide: return is_fixed(part.operand(1));
    case Op::kMath: return part.function() == Math::tanh;
    // A comparison is refused where it is made.
    case Op::kSelect:
    case Op::kIf: return true;
    default: return false;
  }
}

// How many nodes may lie between a score and the table of its bias.
constexpr int kMaxSteps = 6;

// Whether it is read from a table of moderate numbers, as a bias for relative positions is.
bool IsLearnedBias(Expr x) {
  for (int step = 0; step < kMaxSteps; ++step) {
    if (x.op() == Op::kIf && x.operand(2).op() == Op::kFault) x = x.operand(1);
    if (x.op() == Op::kLoad && ElementOf(x.tensor()) != nullptr) x = Inline(x);
  }
  if (x.op() != Op::kLoad || !x.tensor().is_constant()) return false;
  const absl::Span<const std::byte> bytes = x.tensor().bytes();
  for (size_t at = 0; at < bytes.size(); at += ByteSize(x.dtype())) {
    if (!(std::abs(Scalar::Read(x.dtype(), &bytes[at]).real()) < kFiniteGap / 8)) return false;
  }
  return true;
}

// Such a bias differs by head and query, and would keep them from sharing their ranges.
Expr WithoutLearnedBias(Expr sum, int steps = kMaxSteps) {
  if (steps == 0) return sum;
  if (sum.op() == Op::kLoad && ElementOf(sum.tensor()) != nullptr &&
      ElementOf(sum.tensor())->op() == Op::kAdd) {
    const Expr rest = WithoutLearnedBias(Inline(sum), steps - 1);
    return rest == Inline(sum) ? sum : rest;
  }
  if (sum.op() != Op::kAdd) return sum;
  for (const int side : {0, 1}) {
    if (IsLearnedBias(sum.operand(side))) return sum.operand(1 - side);
  }
  return WithoutLearnedBias(sum.operand(0), steps - 1) +
         WithoutLearnedBias(sum.operand(1), steps - 1);
}

}  // namespace

std::optional<Expr> MaskOf(Expr score) {
  bool is_moderate = true;
  ForEachPart(score,
              [&](Expr part) { is_moderate &= !part.Contains(Op::kTile) || KeepsModerate(part); });
  if (!is_moderate) return std::nullopt;
  const Expr mask = WithoutLearnedBias(Replace(score, TileElement(), Cast(DType::kFloat32, 0)));
  return mask.constant() ? std::nullopt : std::optional(mask);
}

KeyRange UnmaskedKeys(Builder& op, const Shape& shape, Dim t, Expr mask, Masks masks) {
  Expr masked = mask <= kMasked;
  if (masks == Masks::kAlsoFinite) {
    const Expr highest = Tabulated(op, shape, ReduceOver(Op::kMaximum, t, mask));
    masked = masked || mask < highest - kFiniteGap;
  }
  auto extreme = [&](Op combine, Expr if_masked, Expr otherwise) {
    return Tabulated(op, shape, ReduceOver(combine, t, Select(masked, if_masked, otherwise)));
  };
  return {extreme(Op::kMinimum, t.extent(), t), extreme(Op::kMaximum, Dim(0), t + 1)};
}

}  // namespace limber
