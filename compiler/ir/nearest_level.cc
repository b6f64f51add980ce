#include "compiler/ir/nearest_level.h"

namespace limber {
namespace {

// Adding this leaves a number's nearest integer in the low bits.
constexpr double kShifter = 0x1.8p23;

Expr Shifted(const NearestLevel& level) {
  const Expr zero = Cast(DType::kFloat32, level.zero_point);
  // A bound of 0 would take two instructions.
  const Expr low = (Lowest(level.dtype).real() - 0.25) - zero;
  const Expr high = Highest(level.dtype).real() - zero;
  const Expr above = Select(level.x > low, level.x, low);
  return Select(above < high, above, high) + kShifter;
}

}  // namespace

Expr NearestLevel::Stored() const {
  return Cast(dtype, Bitcast(DType::kInt32, Shifted(*this)) + Cast(DType::kInt32, zero_point));
}

Expr NearestLevel::Centered() const { return Shifted(*this) - kShifter; }

std::optional<NearestLevel> NearestLevel::Of(Expr stored) {
  if (stored.op() != Op::kCast || !IsInteger(stored.dtype())) return std::nullopt;
  NearestLevel level = {stored.dtype(), stored.operand(0)};
  if (level.x.op() == Op::kAdd) {
    level.zero_point = level.x.operand(1);
    level.x = level.x.operand(0);
  }
  for (const Op op : {Op::kBitcast, Op::kAdd, Op::kSelect, Op::kSelect}) {
    if (level.x.op() != op) return std::nullopt;
    level.x = level.x.operand(op == Op::kSelect ? 1 : 0);
  }
  if (level.x.dtype() != DType::kFloat32) return std::nullopt;
  // The bounds are cast from the zero point as it was before it was widened.
  if (level.zero_point.op() == Op::kCast) level.zero_point = level.zero_point.operand(0);
  return level.Stored() == stored ? std::optional(level) : std::nullopt;
}

}  // namespace limber
