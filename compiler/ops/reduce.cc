#include "compiler/ops/reduce.h"

#include <algorithm>
#include <functional>

#include "compiler/ops/arithmetic.h"
#include "compiler/ops/elementwise.h"

namespace limber {
namespace {

// For each axis, whether a reduction runs over it.
using AxisMask = PerAxis<Condition>;

AxisMask MaskOf(Builder& op, const PerAxis<Dim>& axes, int rank) {
  AxisMask mask(rank, Condition(false));
  for (Dim given : axes) {
    op.Require(given >= -rank && given < rank, "axis ", given, " is out of range for rank ", rank);
    for (int axis = 0; axis < rank; ++axis) {
      mask[axis] = mask[axis] || Eq(given, axis) || Eq(given, axis - rank);
    }
  }
  return mask;
}

// `shape` with 1 for each axis whose mask differs from `wanted`.
Shape SizesWhere(const AxisMask& mask, bool wanted, Shape shape) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    shape[axis] = Select(wanted ? mask[axis] : !mask[axis], shape[axis], 1);
  }
  return shape;
}

Value ReduceMasked(Builder& op, DType dtype, const Shape& shape, const AxisMask& mask, Op combine,
                   Builder::Element term, absl::FunctionRef<Expr(Expr)> finish) {
  return op.Generate(dtype, SizesWhere(mask, false, shape), [&](const Index& at) {
    return finish(Reduce(combine, SizesWhere(mask, true, shape), [&](Index k) {
      for (int axis = 0; axis < k.rank(); ++axis) k[axis] = k[axis] + at[axis];  // one is 0
      return term(k);
    }));
  });
}

// Removes the axes of the mask, which have size 1. Ranks are static, so those that come from data
// must be as many as were `listed`.
Value DropAxes(Builder& op, Value x, const AxisMask& mask, int listed) {
  Dim dropped = 0;
  for (Condition reduced : mask) dropped += reduced.value();
  const int64_t count = dropped.constant().value_or(std::min(listed, x.rank()));
  op.Require(Eq(dropped, count), "expected ", count, " distinct axes, got ", dropped);
  Shape shape(x.rank() - count, 0);
  std::vector<Dim> places;  // of each axis in the result, if it stays
  Dim kept = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    places.push_back(Select(mask[axis], -1, kept));
    kept += (!mask[axis]).value();
    for (int place = 0; place < shape.rank(); ++place) {
      shape[place] = Select(Eq(places[axis], place), x.dim(axis), shape[place]);
    }
  }
  return op.Generate(x.dtype(), shape, [&](const Index& at) {
    Index from(x.rank(), Dim(0));
    for (int axis = 0; axis < x.rank(); ++axis) {
      for (int place = 0; place < shape.rank(); ++place) {
        from[axis] = from[axis] + at[place] * Eq(places[axis], place).value();
      }
    }
    return x[from];
  });
}

Value LogSumExp(Builder& op, Value x, const AxisMask& mask) {
  const DType dtype = IsFloat(x.dtype()) ? ComputeType(x.dtype()) : DType::kFloat64;
  const Value shift = ReduceMasked(
      op, dtype, x.shape(), mask, Op::kMaximum, [&](const Index& at) { return AsReal(x[at]); },
      [](Expr greatest) { return Select(IsFinite(greatest), greatest, 0); });
  const Value log_sum = ReduceMasked(
      op, dtype, x.shape(), mask, Op::kAdd,
      [&](const Index& at) { return Exp(AsReal(x[at]) - Broadcasted(shift, x.shape(), at)); }, Log);
  return Map(op, log_sum, shift, std::plus(), x.dtype());
}

Value SummarizeMasked(Builder& op, Value x, Statistic statistic, const AxisMask& mask) {
  using Function = absl::FunctionRef<Expr(Expr)>;
  auto reduce = [&](Op combine, Function term, Function finish = Widen) {
    return ReduceMasked(
        op, x.dtype(), x.shape(), mask, combine, [&](const Index& at) { return term(x[at]); },
        finish);
  };
  // The mean of integers fits their type, though their sum may not.
  auto addend = [](Expr e) {
    if (!IsInteger(e.dtype())) return e;
    return Cast(IsSigned(e.dtype()) ? DType::kInt64 : DType::kUInt64, e);
  };
  auto average = [&](Expr sum) {
    return sum / Cast(sum.dtype(), Product(SizesWhere(mask, true, x.shape())));
  };
  switch (statistic) {
    case Statistic::kSum: return reduce(Op::kAdd, Widen);
    case Statistic::kMean: return reduce(Op::kAdd, addend, average);
    case Statistic::kProduct: return reduce(Op::kMultiply, Widen);
    case Statistic::kMinimum: return reduce(Op::kMinimum, Widen);
    case Statistic::kMaximum: return reduce(Op::kMaximum, Widen);
    case Statistic::kL1Norm: return reduce(Op::kAdd, Abs);
    case Statistic::kL2Norm:
      return reduce(Op::kAdd, [](Expr e) { return Square(AsReal(e)); }, Sqrt);
    case Statistic::kSumOfSquares: return reduce(Op::kAdd, Square);
    case Statistic::kLogSum: return reduce(Op::kAdd, AsReal, Log);
    case Statistic::kLogSumExp: break;
  }
  return LogSumExp(op, x, mask);
}

// Two reductions, as each of them is vector code and one that carried a pair would not be.
Value FindExtreme(Builder& op, Value x, int64_t axis, Op extreme, bool last) {
  const Value best = ReduceAxes(op, x, {axis}, extreme);
  return ReduceAxes(op, DType::kInt64, x.shape(), {axis}, last ? Op::kMaximum : Op::kMinimum,
                    [&](const Index& at) {
                      Expr found = Eq(x[at], best[at.With(axis, 0)]);
                      if (IsFloat(x.dtype())) found = found || IsNan(x[at]);
                      return Select(found, at[axis], last ? Dim(0) : x.dim(axis) - 1);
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
  const AxisMask mask = MaskOf(op, {axes.begin(), axes.end()}, shape.rank());
  return ReduceMasked(op, dtype, shape, mask, combine, term, finish);
}

Value ReduceAxes(Builder& op, Value x, const Axes& axes, Op combine) {
  return ReduceAxes(op, ComputeType(x.dtype()), x.shape(), axes, combine,
                    [&](const Index& at) { return x[at]; });
}

Value Summarize(Builder& op, Value x, Statistic statistic, const PerAxis<Dim>& axes,
                bool keep_axes) {
  const AxisMask mask = MaskOf(op, axes, x.rank());
  const Value summary = SummarizeMasked(op, x, statistic, mask);
  return keep_axes ? summary : DropAxes(op, summary, mask, axes.rank());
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
  return op.Composite("softmax", {x}, {NormalizeAxis(axis, x.rank())}, [&] {
    const Value weights = Map(op, SubtractMaximum(op, x, axis), Exp);
    return Values{
        Map(op, weights, ReduceAxes(op, weights, {axis}, Op::kAdd), std::divides(), x.dtype())};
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
