#include "compiler/ops/elementwise.h"

namespace limber {

Shape BroadcastShapes(Builder& op, const Shape& a, const Shape& b) {
  Shape shape = a.rank() >= b.rank() ? a : b;
  for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
    op.Require(Eq(a[axis], b[axis]) || Eq(a[axis], 1) || Eq(b[axis], 1),
               "expected shapes that broadcast, got ", a, " and ", b);
    shape[axis] = BroadcastSize(a[axis], b[axis]);
  }
  return shape;
}

void RequireShape(Builder& op, std::string_view name, Value input, const Shape& shape) {
  Expect(input.rank() == shape.rank(), "expected ", name, " of shape ", shape, ", got ",
         input.shape());
  Condition same(true);
  for (int axis = 0; axis < shape.rank(); ++axis) same = same && Eq(input.dim(axis), shape[axis]);
  op.Require(same, "expected ", name, " of shape ", shape, ", got ", input.shape());
}

void RequireBroadcastsTo(Builder& op, Value input, const Shape& shape) {
  Condition fits(input.rank() <= shape.rank());
  for (int axis = -input.rank(); axis < 0 && !fits.refuted(); ++axis) {
    fits = fits && (Eq(input.dim(axis), shape[axis]) || Eq(input.dim(axis), 1));
  }
  op.Require(fits, "expected a shape that broadcasts to ", shape, ", got ", input.shape());
}

Expr Broadcasted(Value input, const Shape& shape, const Index& at) {
  return input[BroadcastIndex(at, shape, input.shape())];
}

Value MapAll(Builder& op, DType dtype, const Values& inputs,
             absl::FunctionRef<Expr(const std::vector<Expr>&)> function) {
  Shape shape;
  for (Value input : inputs) shape = BroadcastShapes(op, shape, input.shape());
  return op.Generate(dtype, shape, [&](const Index& at) {
    std::vector<Expr> elements;
    for (Value input : inputs) elements.push_back(Broadcasted(input, shape, at));
    return function(elements);
  });
}

Value Map(Builder& op, Value x, absl::FunctionRef<Expr(Expr)> function,
          std::optional<DType> dtype) {
  return op.Generate(dtype.value_or(x.dtype()), x.shape(),
                     [&](const Index& at) { return function(x[at]); });
}

Value Map(Builder& op, Value a, Value b, absl::FunctionRef<Expr(Expr, Expr)> function,
          std::optional<DType> dtype) {
  return MapAll(op, dtype.value_or(a.dtype()), {a, b},
                [&](const auto& x) { return function(x[0], x[1]); });
}

Value Convert(Builder& op, Value x, DType dtype) {
  return Map(op, x, [](Expr element) { return element; }, dtype);
}

Value Full(Builder& op, DType dtype, const Shape& shape, Expr element) {
  return op.Generate(dtype, shape, [&](const Index&) { return element; });
}

Value Where(Builder& op, Value condition, Value if_true, Value if_false) {
  ExpectSameType(if_true, if_false);
  return MapAll(op, if_true.dtype(), {condition, if_true, if_false},
                [](const auto& x) { return Select(x[0], x[1], x[2]); });
}

Expr SoleElement(Builder& op, Value x, std::string_view name) {
  op.Require(Eq(x.count(), 1), "expected one element for ", name, ", got shape ", x.shape());
  return x[Index(x.rank(), 0)];
}

void ExpectFloat(Value x) {
  Expect(IsFloat(x.dtype()), "expected a floating-point type, got ", x.type());
}

void ExpectSameType(Value a, Value b) {
  Expect(a.dtype() == b.dtype(), "expected inputs of one type, got ", a.type(), " and ", b.type());
}

}  // namespace limber
