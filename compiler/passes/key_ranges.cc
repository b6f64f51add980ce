#include "compiler/passes/key_ranges.h"

#include <algorithm>

#include "compiler/ir/rewrite.h"
#include "compiler/passes/editing.h"

namespace limber {
namespace {

// Masks are minus infinity or the lowest float. Adding any real product to these changes nothing.
constexpr double kMasked = -0x1p100;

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

}  // namespace

std::optional<Expr> IsMasked(Expr score) {
  bool is_moderate = true;
  ForEachPart(score,
              [&](Expr part) { is_moderate &= !part.Contains(Op::kTile) || KeepsModerate(part); });
  if (!is_moderate) return std::nullopt;
  const Expr masked = Replace(score, TileElement(), Cast(DType::kFloat32, 0)) <= kMasked;
  return masked.constant() ? std::nullopt : std::optional(masked);
}

KeyRange UnmaskedKeys(Builder& op, const Shape& shape, Dim t, Expr masked) {
  auto extreme = [&](Op combine, Expr if_masked, Expr otherwise) {
    return Tabulated(op, shape, ReduceOver(combine, t, Select(masked, if_masked, otherwise)));
  };
  return {extreme(Op::kMinimum, t.extent(), t), extreme(Op::kMaximum, Dim(0), t + 1)};
}

}  // namespace limber
