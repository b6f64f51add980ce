#include "compiler/ops/reduce.h"

#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/scan.h"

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

Outputs AdaptVectorOrMatrixNorm(Builder& op, AtenNode& node) {
  Expect(!node.Has("ord") || ReducedAxes(node, node.self()).rank() == 1,
         "matrix norms are not supported; call run_decompositions() before saving");
  return AdaptNorm(op, node);
}

Adapter Accumulating(Op combine) {
  return [=](Builder& op, AtenNode& node) {
    const Value x = WithAnAxis(op, Convert(op, node.self(), node.dtype()));
    // PyTorch keeps a running float32 total in float64.
    const Value wide = x.dtype() == DType::kFloat32 ? Convert(op, x, DType::kFloat64) : x;
    return Convert(op, Accumulate(op, wide, node.Int("dim"), combine), x.dtype());
  };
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
  constexpr int64_t kMaxOrder = 64;
  const int64_t axis = node.Int("dim", -1);
  const int64_t order = node.Int("n", 1);
  Expect(order <= kMaxOrder, "expected an order of at most ", kMaxOrder, ", got ", order);
  Values parts;
  for (std::string_view name : {"prepend", "self", "append"}) {
    if (node.Has(name)) parts.push_back(Convert(op, node.Tensor(name), node.dtype()));
  }
  Value x = order == 0 ? node.self() : Concat(op, parts, axis);
  for (int64_t i = 0; i < order; ++i) {
    const Dim length = Max(x.dim(axis) - 1, 0);
    x = Map(op, Narrow(op, x, axis, 1, length), Narrow(op, x, axis, 0, length),
            [](Expr a, Expr b) { return a.dtype() == DType::kBool ? a ^ b : a - b; });
  }
  return x;
}

const AtenFamily kFamily("Reductions", {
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
                                           {"diff", AdaptDifferences},
                                           {"linalg_norm", AdaptVectorOrMatrixNorm},
                                           {"linalg_vector_norm norm", AdaptNorm},
                                           {"logsumexp", Summarizing(Statistic::kLogSumExp)},
                                           {"max", Extreme(Op::kMaximum)},
                                           {"mean", Summarizing(Statistic::kMean)},
                                           {"min", Extreme(Op::kMinimum)},
                                           {"prod", Summarizing(Statistic::kProduct)},
                                           {"std std_mean", Spread(/*takes_root=*/true)},
                                           {"sum", Summarizing(Statistic::kSum)},
                                           {"var var_mean", Spread(/*takes_root=*/false)},
                                       });

}  // namespace
}  // namespace limber::torch_import
