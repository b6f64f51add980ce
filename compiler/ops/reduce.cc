#include "compiler/ops/reduce.h"

#include <functional>

#include "compiler/ops/arithmetic.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/reshaping.h"
#include "compiler/ops/running_total.h"

namespace limber {
namespace {

// `shape` with 1 for each axis that is not reduced, or for each that is.
Shape ReducedSizes(const AxisChoice& axes, Shape shape) {
  for (int i = 0; i < shape.rank(); ++i) shape[i] = Select(axes.Includes(i), shape[i], 1);
  return shape;
}
Shape KeptSizes(const AxisChoice& axes, const Shape& shape) {
  return axes.Spread(Shape(axes.count(), 1), shape);
}

Value ReduceChosen(Builder& op, DType dtype, const Shape& shape, const AxisChoice& axes, Op combine,
                   Builder::Element term, absl::FunctionRef<Expr(Expr)> finish) {
  return op.Generate(dtype, KeptSizes(axes, shape), [&](const Index& at) {
    return finish(Reduce(combine, ReducedSizes(axes, shape), [&](Index k) {
      for (int axis = 0; axis < k.rank(); ++axis) k[axis] = k[axis] + at[axis];  // one is 0
      return term(k);
    }));
  });
}

Value LogSumExp(Builder& op, Value x, const AxisChoice& axes) {
  const DType dtype = IsFloat(x.dtype()) ? ComputeType(x.dtype()) : DType::kFloat64;
  const Value shift = ReduceChosen(
      op, dtype, x.shape(), axes, Op::kMaximum, [&](const Index& at) { return AsReal(x[at]); },
      [](Expr greatest) { return Select(IsFinite(greatest), greatest, 0); });
  const Value log_sum = ReduceChosen(
      op, dtype, x.shape(), axes, Op::kAdd,
      [&](const Index& at) { return Exp(AsReal(x[at]) - Broadcasted(shift, x.shape(), at)); }, Log);
  return Map(op, log_sum, shift, std::plus(), x.dtype());
}

Value StatisticOver(Builder& op, Value x, Statistic statistic, const AxisChoice& axes) {
  using Function = absl::FunctionRef<Expr(Expr)>;
  auto reduce = [&](Op combine, Function term, Function finish = Widen) {
    return ReduceChosen(
        op, x.dtype(), x.shape(), axes, combine, [&](const Index& at) { return term(x[at]); },
        finish);
  };
  // The mean of integers fits their type, though their sum may not.
  auto addend = [](Expr e) {
    if (!IsInteger(e.dtype())) return e;
    return Cast(IsSigned(e.dtype()) ? DType::kInt64 : DType::kUInt64, e);
  };
  const Dim count = Product(ReducedSizes(axes, x.shape()));
  auto average = [&](Expr sum) { return sum / Cast(sum.dtype(), count); };
  switch (statistic) {
    case Statistic::kSum: return reduce(Op::kAdd, Widen);
    case Statistic::kMean: return reduce(Op::kAdd, addend, average);
    case Statistic::kProduct:
      return InRunningType(op, x.dtype(), count > kMaxPlainTerms, [&](DType dtype) {
        return reduce(Op::kMultiply, [&](Expr e) { return Cast(ComputeType(dtype), e); });
      });
    case Statistic::kMinimum: return reduce(Op::kMinimum, Widen);
    case Statistic::kMaximum: return reduce(Op::kMaximum, Widen);
    case Statistic::kL1Norm: return reduce(Op::kAdd, Abs);
    case Statistic::kL2Norm:
      return reduce(Op::kAdd, [](Expr e) { return Square(AsReal(e)); }, Sqrt);
    case Statistic::kSumOfSquares: return reduce(Op::kAdd, Square);
    case Statistic::kLogSum: return reduce(Op::kAdd, AsReal, Log);
    case Statistic::kLogSumExp: break;
  }
  return LogSumExp(op, x, axes);
}

// Two reductions, as each of them is vector code and one that carried a pair would not be.
Value FindExtreme(Builder& op, Value x, int64_t axis, Op extreme, bool last) {
  const Value best = ReduceAxes(op, x, {axis}, extreme);
  const Dim length = x.dim(axis);
  return op.Generate(DType::kInt64, best.shape(), [&](const Index& at) {
    auto position_as = [&](DType dtype) {
      return Cast(DType::kInt64, Reduce(last ? Op::kMaximum : Op::kMinimum, length, [&](Expr k) {
                    const Expr element = x[at.With(axis, k)];
                    Expr found = Eq(element, best[at]);
                    if (IsFloat(x.dtype())) found = found || IsNan(element);
                    return Select(found, Cast(dtype, k), Cast(dtype, last ? Dim(0) : length - 1));
                  }));
    };
    // A register holds twice as many of these, and compares them in one instruction.
    return If(length <= INT32_MAX, position_as(DType::kInt32), position_as(DType::kInt64));
  });
}

// With the greatest of each row at 0, exp cannot overflow.
Value SubtractMaximum(Builder& op, Value x, int64_t axis) {
  const Value greatest = ReduceAxes(op, x, {axis}, Op::kMaximum);
  return Map(op, x, greatest, std::minus(), greatest.dtype());
}

}  // namespace

Value ReduceAxes(Builder& op, DType dtype, const Shape& shape, const Axes& axes, Op combine,
                 Builder::Element term, absl::FunctionRef<Expr(Expr)> finish) {
  const AxisChoice chosen(op, {axes.begin(), axes.end()}, shape.rank());
  return ReduceChosen(op, dtype, shape, chosen, combine, term, finish);
}

Value ReduceAxes(Builder& op, Value x, const Axes& axes, Op combine) {
  return ReduceAxes(op, ComputeType(x.dtype()), x.shape(), axes, combine,
                    [&](const Index& at) { return x[at]; });
}

Value Summarize(Builder& op, Value x, Statistic statistic, const Shape& axes, bool keep_axes) {
  const AxisChoice chosen(op, axes, x.rank());
  const Value summary = StatisticOver(op, x, statistic, chosen);
  return keep_axes ? summary : Squeeze(op, summary, chosen);
}

Value ArgExtreme(Builder& op, Value x, int64_t axis, Op extreme, bool last) {
  op.Require(x.dim(axis) > 0 || Eq(Product(x.shape().Without(axis)), 0),
             "expected elements along axis ", axis, ", got shape ", x.shape());
  return FindExtreme(op, x, axis, extreme, last);
}

Value Hardmax(Builder& op, Value x, int64_t axis) {
  const Value winner = FindExtreme(op, x, axis, Op::kMaximum, /*last=*/false);
  return op.Generate(x.dtype(), x.shape(),
                     [&](const Index& at) { return Eq(at[axis], winner[at.With(axis, 0)]); });
}

Value Softmax(Builder& op, Value x, int64_t axis) {
  return op.Composite(composite::Softmax{x, NormalizeAxis(axis, x.rank())}, [&] {
    const Value weights = Map(op, SubtractMaximum(op, x, axis), Exp);
    return Values{
        Map(op, weights, ReduceAxes(op, weights, {axis}, Op::kAdd), std::divides(), x.dtype())};
  })[0];
}

Value SafeSoftmax(Builder& op, Value x, int64_t axis) {
  const composite::Softmax softmax = {x, NormalizeAxis(axis, x.rank()), ZeroedRows::kMasked};
  return op.Composite(softmax, [&] {
    const Value greatest = ReduceAxes(op, x, {axis}, Op::kMaximum);
    const Value weights = Map(
        op, x, greatest,
        [](Expr score, Expr most) {
          return Exp(score - Select(Eq(most, Lowest(most.dtype())), 0, most));
        },
        ComputeType(x.dtype()));
    auto share = [](Expr weight, Expr total) { return Select(Eq(total, 0), 0, weight / total); };
    return Values{Map(op, weights, ReduceAxes(op, weights, {axis}, Op::kAdd), share, x.dtype())};
  })[0];
}

Value LogSoftmax(Builder& op, Value x, int64_t axis) {
  const Value shifted = SubtractMaximum(op, x, axis);
  const Value log_sum = ReduceAxes(
      op, shifted.dtype(), x.shape(), {axis}, Op::kAdd,
      [&](const Index& at) { return Exp(shifted[at]); }, Log);
  return Map(op, shifted, log_sum, std::minus(), x.dtype());
}

}  // namespace limber
