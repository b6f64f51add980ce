#include "compiler/ops/reduce.h"

#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/norms.h"
#include "compiler/ops/scan.h"
#include "compiler/ops/shifting.h"

namespace limber::torch_import {
namespace {

Value Dropping(Builder& op, AtenNode& node, Value reduced, const Axes& axes) {
  return node.Flag("keepdim") ? reduced : Squeeze(op, reduced, axes);
}

// The input is first converted to the result's type, which is int64 for a sum of integers.
Value Summary(Builder& op, AtenNode& node, Statistic statistic) {
  const Value x = Convert(op, node.self(), node.dtype());
  const Axes axes = ReducedAxes(node, x);
  if (statistic == Statistic::kMinimum || statistic == Statistic::kMaximum) {
    op.Require(Product(x.shape().Pick(axes)) > 0, "expected elements to compare, got shape ",
               x.shape());
  } else if (x.dtype() == DType::kBool) {
    statistic = statistic == Statistic::kSum ? Statistic::kMaximum : Statistic::kMinimum;
  }
  return Summarize(op, x, statistic, AsSizes(axes), node.Flag("keepdim"));
}

Adapter Summarizing(Statistic statistic) {
  return [=](Builder& op, AtenNode& node) { return Summary(op, node, statistic); };
}

// Combines whether each element is other than zero.
Adapter Testing(Op combine) {
  return [=](Builder& op, AtenNode& node) {
    const Value x = node.self();
    const bool lists_none =
        node.overload() == "dims" && node.Has("dim") && node.Ints("dim").empty();
    const Axes axes = lists_none ? Axes() : ReducedAxes(node, x);
    const Value truth = Convert(op, Convert(op, x, DType::kBool),
                                combine == Op::kAdd ? DType::kInt64 : DType::kBool);
    return Dropping(op, node, Convert(op, ReduceAxes(op, truth, axes, combine), node.dtype()),
                    axes);
  };
}

Adapter Extreme(Op extreme) {
  return [=](Builder& op, AtenNode& node) -> Outputs {
    if (node.Has("other")) {
      return Pointwise(op, node, {node.self(), node.Get("other")}, Promotion::kCommon,
                       [&](const Elements& x) { return Apply(extreme, x); });
    }
    const Value values =
        Summary(op, node, extreme == Op::kMaximum ? Statistic::kMaximum : Statistic::kMinimum);
    if (!node.Has("dim")) return values;
    const int64_t axis = node.Int("dim");
    return Values{
        values,
        Dropping(op, node, ArgExtreme(op, WithAnAxis(op, node.self()), axis, extreme), {axis})};
  };
}

Adapter PositionOf(Op extreme) {
  return [=](Builder& op, AtenNode& node) {
    const Value x = node.self();
    if (node.Has("dim")) {
      const int64_t axis = node.Int("dim");
      return Dropping(op, node, ArgExtreme(op, WithAnAxis(op, x), axis, extreme), {axis});
    }
    const Value position = ArgExtreme(op, Reshape(op, x, {x.count()}), 0, extreme);
    return Reshape(op, position, Shape(node.Flag("keepdim") ? x.rank() : 0, 1));
  };
}

// The variance or its root, and the mean.
Adapter Spread(bool takes_root) {
  return [=](Builder& op, AtenNode& node) {
    const Value x = node.self();
    const Axes axes = ReducedAxes(node, x);
    const double correction = node.Float("correction", node.Flag("unbiased", true) ? 1 : 0);
    const auto [mean, variance] = MomentsOf(op, x, axes);
    const Expr count = Cast(variance.dtype(), Product(x.shape().Pick(axes)));
    const Value spread = Map(
        op, variance,
        [&](Expr v) {
          if (correction != 0) v = v * count / Max(count - correction, 0);
          return takes_root ? Sqrt(v) : v;
        },
        x.dtype());
    return Values{Dropping(op, node, spread, axes),
                  Dropping(op, node, Convert(op, mean, x.dtype()), axes)};
  };
}

Outputs AdaptNorm(Builder& op, AtenNode& node) {
  const Value x = Convert(op, node.self(), node.dtype());
  const Axes axes = ReducedAxes(node, x);
  return Dropping(op, node, VectorNorm(op, x, node.Float(node.Has("p") ? "p" : "ord", 2), axes),
                  axes);
}

Value NormOfPlane(Builder& op, AtenNode& node, const Axes& plane) {
  const Value x = Convert(op, node.self(), node.dtype());
  if (node.Has("ord") && !node.Get("ord").text) {
    return Dropping(op, node, MatrixNorm(op, x, node.Float("ord"), plane), plane);
  }
  Expect(node.Text("ord", "fro") == "fro", "norms that need singular values are not supported");
  return Dropping(op, node, VectorNorm(op, x, 2, plane), plane);
}

Outputs AdaptMatrixNorm(Builder& op, AtenNode& node) {
  return NormOfPlane(op, node, node.Has("dim") ? node.Ints("dim") : Axes{-2, -1});
}

Outputs AdaptVectorOrMatrixNorm(Builder& op, AtenNode& node) {
  const Axes axes = ReducedAxes(node, node.self());
  return node.Has("ord") && axes.rank() == 2 ? NormOfPlane(op, node, axes) : AdaptNorm(op, node);
}

Value WithoutNans(Builder& op, Value x) {
  return Map(op, x, [](Expr e) { return IsFloat(e.dtype()) ? Select(IsNan(e), 0, e) : e; });
}

Outputs AdaptNanSum(Builder& op, AtenNode& node) {
  node.Replace("self", WithoutNans(op, node.self()));
  return Summary(op, node, Statistic::kSum);
}

Outputs AdaptNanMean(Builder& op, AtenNode& node) {
  const Value x = Convert(op, node.self(), node.dtype());
  const Axes axes = ReducedAxes(node, x);
  const Value counts =
      ReduceAxes(op, DType::kInt64, x.shape(), axes, Op::kAdd,
                 [&](const Index& at) { return Cast(DType::kInt64, !IsNan(x[at])); });
  const Value means = Map(
      op, ReduceAxes(op, WithoutNans(op, x), axes, Op::kAdd), counts,
      [](Expr sum, Expr count) { return sum / Cast(sum.dtype(), count); }, x.dtype());
  return Dropping(op, node, means, axes);
}

// The inverse of broadcasting.
Outputs AdaptSumToSize(Builder& op, AtenNode& node) {
  const Value x = Convert(op, node.self(), node.dtype());
  const Shape shape = node.Sizes(op, "size");
  Axes axes = AxisRange(0, x.rank() - shape.rank());
  for (int axis = -shape.rank(); axis < 0; ++axis) {
    if (shape[axis] == 1) {
      axes.push_back(axis);
    } else {
      op.Require(Eq(x.dim(axis), shape[axis]), "cannot sum ", x.shape(), " to ", shape);
    }
  }
  if (axes.empty()) return x;
  return Reshape(op, Summarize(op, x, Statistic::kSum, AsSizes(axes), /*keep_axes=*/true), shape);
}

Adapter Accumulating(Op combine) {
  return [=](Builder& op, AtenNode& node) {
    const Value x = WithAnAxis(op, Convert(op, node.self(), node.dtype()));
    // PyTorch keeps a running float32 total in float64.
    const bool widens = x.dtype() == DType::kFloat32;
    return Accumulate(op, x, node.Int("dim"), combine, {.always_in_float64 = widens});
  };
}

// The area under each step of `y`, in the ComputeType.
Value Areas(Builder& op, AtenNode& node) {
  const DType dtype = ComputeType(node.dtype());
  const Value y = Convert(op, node.Tensor("y"), dtype);
  const int64_t axis = node.Int("dim", -1);
  Value widths = Full(op, dtype, {}, node.Number("dx", 1));
  if (Value x = node.OptionalTensor("x")) {
    if (x.rank() == 1) x = Unsqueeze(op, x, OtherAxes({axis}, y.rank()));
    widths = Differences(op, Convert(op, WithRank(op, x, y.rank()), dtype),
                         NormalizeAxis(axis, y.rank()));
  }
  return Trapezoids(op, y, widths, axis);
}

Outputs AdaptTrapezoid(Builder& op, AtenNode& node) {
  const Value sums = Summarize(op, Areas(op, node), Statistic::kSum, {node.Int("dim", -1)},
                               /*keep_axes=*/false);
  return Convert(op, sums, node.dtype());
}

Outputs AdaptCumulativeTrapezoid(Builder& op, AtenNode& node) {
  return Convert(op, Accumulate(op, Areas(op, node), node.Int("dim", -1), Op::kAdd), node.dtype());
}

Adapter RunningExtreme(Op extreme) {
  return [=](Builder& op, AtenNode& node) {
    const Value x = WithAnAxis(op, node.self());
    const int64_t axis = node.Int("dim");
    const Value values = Accumulate(op, x, axis, extreme);
    const Value records = op.Generate(DType::kInt64, x.shape(), [&](const Index& at) {
      return Select(Eq(x[at], values[at]) || IsNan(x[at]), at[axis], 0);
    });
    return Values{values, Accumulate(op, records, axis, Op::kMaximum)};
  };
}

Outputs AdaptDifferences(Builder& op, AtenNode& node) {
  const int64_t axis = node.Int("dim", -1);
  const int64_t order = node.Int("n", 1);
  Values parts;
  for (std::string_view name : {"prepend", "self", "append"}) {
    if (node.Has(name)) parts.push_back(Convert(op, node.Tensor(name), node.dtype()));
  }
  return order == 0 ? node.self() : Differences(op, Concat(op, parts, axis), axis, order);
}

const AtenFamily kFamily("Reductions",
                         {
                             {"all", Testing(Op::kMinimum)},
                             {"amax", Summarizing(Statistic::kMaximum)},
                             {"amin", Summarizing(Statistic::kMinimum)},
                             {"aminmax",
                              [](Builder& op, AtenNode& node) {
                                return Values{Summary(op, node, Statistic::kMinimum),
                                              Summary(op, node, Statistic::kMaximum)};
                              }},
                             {"any", Testing(Op::kMaximum)},
                             {"argmax", PositionOf(Op::kMaximum)},
                             {"argmin", PositionOf(Op::kMinimum)},
                             {"count_nonzero", Testing(Op::kAdd)},
                             {"cummax", RunningExtreme(Op::kMaximum)},
                             {"cummin", RunningExtreme(Op::kMinimum)},
                             {"cumprod", Accumulating(Op::kMultiply)},
                             {"cumsum", Accumulating(Op::kAdd)},
                             {"cumulative_trapezoid", AdaptCumulativeTrapezoid},
                             {"diff", AdaptDifferences},
                             {"linalg_matrix_norm", AdaptMatrixNorm},
                             {"linalg_norm", AdaptVectorOrMatrixNorm},
                             {"linalg_vector_norm norm frobenius_norm", AdaptNorm},
                             {"logsumexp special_logsumexp", Summarizing(Statistic::kLogSumExp)},
                             {"max", Extreme(Op::kMaximum)},
                             {"mean", Summarizing(Statistic::kMean)},
                             {"min", Extreme(Op::kMinimum)},
                             {"nanmean", AdaptNanMean},
                             {"nansum", AdaptNanSum},
                             {"prod", Summarizing(Statistic::kProduct)},
                             {"std std_mean", Spread(/*takes_root=*/true)},
                             {"sum", Summarizing(Statistic::kSum)},
                             {"sum_to_size", AdaptSumToSize},
                             {"trapezoid trapz", AdaptTrapezoid},
                             {"var var_mean", Spread(/*takes_root=*/false)},
                         });

}  // namespace
}  // namespace limber::torch_import
