#include "compiler/ops/activation.h"
#include "compiler/ops/elementwise.h"
#include "tests/property/graph_maker.h"

namespace limber {
namespace {

using enum Op;

Expr Unary(GraphMaker& make, Expr x) {
  if (x.dtype() == DType::kBool) return !x;
  if (!IsFloat(x.dtype())) return Apply(make.OneOf({kNegate, kAbs, kNot}), {x});
  switch (make.Below(8)) {
    case 0: return Sqrt(Abs(x));
    case 1: return Log(Abs(x) + 0.5);
    case 2: return Apply(make.OneOf({Math::exp, Math::tanh, Math::erf, Math::sin}), {x});
    case 3: return make.OneOf<Expr (*)(Expr)>({Relu, Gelu, Sigmoid, TanhGelu})(x);
    case 4: return MultiplyAdd(x, x, -1.0);
    default: return Apply(make.OneOf({kNegate, kAbs, kFloor, kCeil, kRound}), {x});
  }
}

Expr Binary(GraphMaker& make, Expr a, Expr b) {
  if (a.dtype() == DType::kBool) return Apply(make.OneOf({kAnd, kOr, kXor, kMaximum}), {a, b});
  if (IsFloat(a.dtype()) || make.OneIn(2)) {
    const Op op = make.OneOf({kAdd, kAdd, kSubtract, kMultiply, kMultiply, kMinimum, kMaximum});
    return IsFloat(a.dtype()) && make.OneIn(8) ? a / b : Apply(op, {a, b});
  }
  if (make.OneIn(2)) return Apply(make.OneOf({kAnd, kOr, kXor, kShiftLeft, kShiftRight}), {a, b});
  const Expr divisor = Select(Eq(b, 0), 3, Widen(b));
  if (make.OneIn(2)) return Apply(make.OneOf({kDivide, kRemainder}), {a, divisor});
  return make.OneIn(2) ? FloorDivide(a, divisor) : FloorModulo(a, divisor);
}

Expr Compare(GraphMaker& make, Expr a, Expr b) {
  return Apply(make.OneOf({kLess, kLessEqual, kEqual}), {a, b});
}

Value MapOne(GraphMaker& make, Value x) {
  return Map(make.op(), x, [&](Expr element) { return Unary(make, element); });
}

Value MapTwo(GraphMaker& make, Value x) {
  Value other = make.BroadcastOperand(x.dtype(), x.shape());
  if (make.OneIn(2)) std::swap(x, other);
  return Map(make.op(), x, other, [&](Expr a, Expr b) { return Binary(make, a, b); });
}

Value WithScalar(GraphMaker& make, Value x) {
  const Expr scalar = make.OneIn(4) ? Cast(x.dtype(), make.FreeSize()) : make.Modest(x.dtype());
  return Map(make.op(), x, [&](Expr element) { return Binary(make, element, scalar); });
}

Value Test(GraphMaker& make, Value x) {
  const Value other = make.BroadcastOperand(x.dtype(), x.shape());
  return Map(
      make.op(), x, other, [&](Expr a, Expr b) { return Compare(make, a, b); }, DType::kBool);
}

Value Where(GraphMaker& make, Value x) {
  const Values operands = {make.BroadcastOperand(DType::kBool, x.shape()), x,
                           make.BroadcastOperand(x.dtype(), x.shape())};
  return MapAll(make.op(), x.dtype(), operands, [&](const std::vector<Expr>& elements) {
    return Apply(make.OneOf({kSelect, kIf}), elements);
  });
}

// As a causal mask, or a checkerboard.
Value MaskByPosition(GraphMaker& make, Value x) {
  return make.op().Generate(x.dtype(), x.shape(), [&](const Index& at) {
    const Expr a = at[make.AnyAxis(x)];
    const Expr b = at[make.AnyAxis(x)];
    const Expr test = make.OneIn(2) ? Compare(make, a, b + make.Between(-2, 2))
                                    : Eq((a - make.Between(0, 3) * b) % make.Between(2, 3), 0);
    return Apply(make.OneOf({kSelect, kIf}), {test, x[at], make.Modest(x.dtype())});
  });
}

Value CastToAny(GraphMaker& make, Value x) { return Convert(make.op(), x, make.AnyType()); }

Value Reinterpret(GraphMaker& make, Value x) {
  std::vector<DType> as_wide;
  for (const DTypeInfo& info : kDTypes) {
    if (info.bits == Info(x.dtype()).bits && info.dtype != DType::kString)
      as_wide.push_back(info.dtype);
  }
  const DType dtype = make.OneOf(as_wide);
  return Map(
      make.op(), make.Exact(x), [&](Expr element) { return Bitcast(dtype, element); }, dtype);
}

}  // namespace

std::vector<Step> ElementwiseSteps() {
  return {
      {"unary", 8, 0, MapOne},   {"binary", 14, 0, MapTwo},      {"scalar", 4, 0, WithScalar},
      {"compare", 2, 0, Test},   {"where", 3, 0, Where},         {"mask", 2, 1, MaskByPosition},
      {"cast", 6, 0, CastToAny}, {"bitcast", 1, 0, Reinterpret},
  };
}

}  // namespace limber
