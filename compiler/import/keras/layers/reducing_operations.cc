#include <cmath>

#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/diagonals.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/norms.h"
#include "compiler/ops/reduce.h"
#include "compiler/ops/scan.h"
#include "compiler/ops/shifting.h"

namespace limber::keras_import {
namespace {

DType SumType(DType dtype) {
  if (IsFloat(dtype) || ByteSize(dtype) >= 4) return dtype;
  return IsUnsigned(dtype) ? DType::kUInt32 : DType::kInt32;
}

Value ReplaceNans(Builder& op, Value x, double replacement) {
  if (!IsFloat(x.dtype())) return x;
  return MapReal(op, x, [&](Expr e) { return Select(IsNan(e), replacement, e); });
}

Value CountWhere(Builder& op, Value x, const Axes& axes, DType dtype, Expr (*holds)(Expr)) {
  return ReduceAxes(op, dtype, x.shape(), axes, Op::kAdd,
                    [&](const Index& at) { return Cast(DType::kInt64, holds(x[at])); });
}

Expr IsNumber(Expr x) { return !IsNan(x); }

// Configures `Configure` to take each NaN as kReplacement.
template <Layer (*Configure)(LayerConfig&), int kReplacement>
Layer SkippingNans(LayerConfig& config) {
  return [layer = Configure(config)](Builder& op, LayerCall& call) {
    LayerCall inner = LayerCall::On({ReplaceNans(op, call.input().value(), kReplacement)});
    return layer(op, inner);
  };
}

template <Statistic kStatistic, DType (*ResultType)(DType)>
Layer Summary(LayerConfig& config) {
  const std::optional<DType> dtype = ReadResultType(config);
  return DroppingMask([=, reduction = Reduction(config)](Builder& op, Value x) {
    return reduction.Of(op, As(op, x, dtype.value_or(ResultType(x.dtype()))), kStatistic);
  });
}

template <Op kExtreme>
Layer Extreme(LayerConfig& config) {
  const Value initial =
      config.Has("initial") ? Tensor::Constant(config.Get("initial")).value() : Value();
  return DroppingMask([=, reduction = Reduction(config)](Builder& op, Value x) {
    const Value y =
        reduction.Of(op, x, kExtreme == Op::kMaximum ? Statistic::kMaximum : Statistic::kMinimum);
    if (!initial) return y;
    return Map(op, y, As(op, initial, y.dtype()),
               [](Expr a, Expr b) { return Apply(kExtreme, {a, b}); });
  });
}

template <Statistic kExtreme>
Layer Quantifier(LayerConfig& config) {
  return DroppingMask([reduction = Reduction(config)](Builder& op, Value x) {
    const Value truths = Convert(op, As(op, x, DType::kBool), DType::kInt32);
    return Map(op, reduction.Of(op, truths, kExtreme), [](Expr e) { return e > 0; }, DType::kBool);
  });
}

template <bool kTakesRoot>
Layer Spread(LayerConfig& config) {
  return DroppingMask([reduction = Reduction(config)](Builder& op, Value x) {
    x = AsReals(op, x);
    const Value variance = reduction.Finish(op, MomentsOf(op, x, reduction.AxesOf(x)).variance);
    return Map(op, variance, [](Expr v) { return kTakesRoot ? Sqrt(v) : v; }, x.dtype());
  });
}

Layer MomentsOperation(LayerConfig& config) {
  config.Ignore({"synchronized"});
  return [reduction = Reduction(config, "axes")](Builder& op, LayerCall& call) {
    const Value x = AsReals(op, call.input().value());
    const auto [mean, variance] = MomentsOf(op, x, reduction.AxesOf(x));
    return Tensors{As(op, reduction.Finish(op, mean), x.dtype()),
                   As(op, reduction.Finish(op, variance), x.dtype())};
  };
}

enum class Moment : uint8_t { kMean, kVariance, kDeviation };

template <Moment kMoment>
Layer MomentOfNumbers(LayerConfig& config) {
  return DroppingMask([reduction = Reduction(config)](Builder& op, Value x) {
    const DType dtype = RealType(x.dtype());
    x = As(op, x, ComputeType(dtype));
    const Axes axes = reduction.AxesOf(x);
    const Value count = CountWhere(op, x, axes, x.dtype(), IsNumber);
    auto average = [&](Value terms) {
      const Value kept = Map(op, x, terms, [](Expr e, Expr t) { return Select(IsNan(e), 0, t); });
      return Map(op, ReduceAxes(op, kept, axes, Op::kAdd), count, std::divides());
    };
    Value y = average(x);
    if (kMoment != Moment::kMean) {
      y = average(Map(op, x, y, [](Expr e, Expr mean) { return Square(e - mean); }));
    }
    if (kMoment == Moment::kDeviation) y = Map(op, y, Sqrt);
    return As(op, reduction.Finish(op, y), dtype);
  });
}

// Its axes stay with size 1.
Value PositionOfExtreme(Builder& op, Value x, const Reduction& reduction, Op extreme) {
  if (!reduction.is_total) {
    return Convert(op, ArgExtreme(op, x, reduction.axes[0], extreme), DType::kInt32);
  }
  const Value found = ArgExtreme(op, Flattened(op, x), 0, extreme);
  return Convert(op, Reshape(op, found, Shape(x.rank(), 1)), DType::kInt32);
}

template <Op kExtreme>
Layer Position(LayerConfig& config) {
  return DroppingMask([reduction = Reduction(config)](Builder& op, Value x) {
    return reduction.Finish(op, PositionOfExtreme(op, x, reduction, kExtreme));
  });
}

// Where there is nothing but NaN, the extreme is NaN and its position -1.
template <Op kExtreme, bool kGivesPosition>
Layer ExtremeOfNumbers(LayerConfig& config) {
  return DroppingMask([reduction = Reduction(config)](Builder& op, Value x) {
    const Axes axes = reduction.AxesOf(x);
    const Value numbers = ReplaceNans(op, x, Identity(kExtreme, DType::kFloat64).real());
    Value y = kGivesPosition ? PositionOfExtreme(op, numbers, reduction, kExtreme)
                             : As(op, ReduceAxes(op, numbers, axes, kExtreme), x.dtype());
    if (IsFloat(x.dtype())) {
      y = Map(op, y, CountWhere(op, x, axes, DType::kInt64, IsNumber), [](Expr e, Expr count) {
        return Select(count > 0, e, Cast(e.dtype(), kGivesPosition ? -1 : NAN));
      });
    }
    return reduction.Finish(op, y);
  });
}

Layer PeakToPeak(LayerConfig& config) {
  return DroppingMask([reduction = Reduction(config)](Builder& op, Value x) {
    return Map(op, reduction.Of(op, x, Statistic::kMaximum),
               reduction.Of(op, x, Statistic::kMinimum), std::minus());
  });
}

Layer CountNonzero(LayerConfig& config) {
  return DroppingMask([reduction = Reduction(config)](Builder& op, Value x) {
    auto is_set = [](Expr e) { return Cast(DType::kBool, e); };
    return reduction.Finish(op, CountWhere(op, x, reduction.AxesOf(x), DType::kInt32, is_set));
  });
}

Layer Average(LayerConfig& config) {
  return [reduction = Reduction(config)](Builder& op, LayerCall& call) {
    const Tensor given = call.tensor(1, "weights");
    if (!given.value()) {
      return Tensors{reduction.Of(op, AsReals(op, call.input().value()), Statistic::kMean)};
    }
    const Values operands = Promote(op, {call.input(), given});
    const Value x = AsReals(op, operands[0]);
    Value weights = AsReals(op, operands[1]);
    // Fewer axes than those of `x` are the ones to average over.
    if (weights.rank() < x.rank()) {
      weights = Unsqueeze(op, weights, OtherAxes(reduction.AxesOf(x), x.rank()));
    }
    RequireBroadcastsTo(op, weights, x.shape());
    auto sum = [&](Value terms) { return reduction.Of(op, terms, Statistic::kSum); };
    return Tensors{Map(op, sum(Map(op, x, weights, std::multiplies())),
                       sum(Expand(op, weights, x.shape())), std::divides())};
  };
}

template <Op kCombine>
Layer Running(LayerConfig& config) {
  const std::optional<DType> dtype = ReadResultType(config);
  return DroppingMask([=, axis = OptionalAxis(config)](Builder& op, Value x) {
    x = As(op, x, dtype.value_or(x.dtype() == DType::kBool ? DType::kInt32 : x.dtype()));
    x = axis.Prepare(op, x);
    return Accumulate(op, x, NormalizeAxis(axis.number, x.rank()), kCombine);
  });
}

Layer Diff(LayerConfig& config) {
  return DroppingMask([order = config.Int("n"), axis = config.Int("axis")](Builder& op, Value x) {
    return Differences(op, x, axis, order);
  });
}

Layer Trapezoid(LayerConfig& config) {
  const Value places = config.Has("x") ? Tensor::Constant(config.Get("x")).value() : Value();
  const double width = config.Real("dx", 1);
  return DroppingMask([=, axis = config.Int("axis")](Builder& op, Value y) {
    y = AsReals(op, y);
    Value widths = Full(op, y.dtype(), {}, width);
    if (places) {
      const Value x =
          places.rank() > 1 ? places : Unsqueeze(op, places, OtherAxes({axis}, y.rank()));
      widths = Differences(op, As(op, x, y.dtype()), axis);
    }
    return Summarize(op, Trapezoids(op, y, widths, axis), Statistic::kSum, {axis},
                     /*keep_axes=*/false);
  });
}

Layer Trace(LayerConfig& config) {
  const Axes plane = {config.Int("axis1"), config.Int("axis2")};
  return DroppingMask([=, offset = config.Int("offset")](Builder& op, Value x) {
    return Summarize(op, Diagonal(op, As(op, x, SumType(x.dtype())), offset, plane),
                     Statistic::kSum, {-1}, /*keep_axes=*/false);
  });
}

Layer Norm(LayerConfig& config) {
  const Json& given = config.Get("ord");
  if (given.is_text()) config.OneOf("ord", {"fro"});
  const std::optional order = given.is_number() ? std::optional(given.real()) : std::nullopt;
  return DroppingMask([=, reduction = Reduction(config)](Builder& op, Value x) {
    x = AsReals(op, x);
    const Axes axes = reduction.AxesOf(x);
    return reduction.Finish(op, order && axes.rank() == 2
                                    ? MatrixNorm(op, x, *order, axes)
                                    : VectorNorm(op, x, order.value_or(2), axes));
  });
}

Layer Normalize(LayerConfig& config) {
  const int64_t order = config.Positive("order", 2);
  const double epsilon = config.Real("epsilon", kEpsilon);
  return DroppingMask([=, reduction = Reduction(config)](Builder& op, Value x) {
    const Axes axes = reduction.AxesOf(x);
    if (order == 2) return UnitNormalize(op, x, axes, epsilon);
    x = AsReals(op, x);
    const Value norm =
        (axes.rank() == 2 ? MatrixNorm : VectorNorm)(op, x, static_cast<double>(order), axes);
    return Map(op, x, norm,
               [&](Expr e, Expr length) { return Widen(e) / Max(Widen(length), epsilon); });
  });
}

}  // namespace

LayerKinds ReducingOperations() {
  using enum Statistic;
  return {
      {"ops.All", Quantifier<kMinimum>},
      {"ops.Any", Quantifier<kMaximum>},
      {"ops.Argmax", Position<Op::kMaximum>},
      {"ops.Argmin", Position<Op::kMinimum>},
      {"ops.Average", Average},
      {"ops.CountNonzero", CountNonzero},
      {"ops.Cumprod", Running<Op::kMultiply>},
      {"ops.Cumsum", Running<Op::kAdd>},
      {"ops.Diff", Diff},
      {"ops.Logsumexp", Summary<kLogSumExp, RealType>},
      {"ops.Max", Extreme<Op::kMaximum>},
      {"ops.Mean", Summary<kMean, RealType>},
      {"ops.Min", Extreme<Op::kMinimum>},
      {"ops.Moments", MomentsOperation},
      {"ops.Nanargmax", ExtremeOfNumbers<Op::kMaximum, true>},
      {"ops.Nanargmin", ExtremeOfNumbers<Op::kMinimum, true>},
      {"ops.Nancumprod", SkippingNans<Running<Op::kMultiply>, 1>},
      {"ops.Nancumsum", SkippingNans<Running<Op::kAdd>, 0>},
      {"ops.Nanmax", ExtremeOfNumbers<Op::kMaximum, false>},
      {"ops.Nanmean", MomentOfNumbers<Moment::kMean>},
      {"ops.Nanmin", ExtremeOfNumbers<Op::kMinimum, false>},
      {"ops.Nanprod", SkippingNans<Summary<kProduct, SumType>, 1>},
      {"ops.Nanstd", MomentOfNumbers<Moment::kDeviation>},
      {"ops.Nansum", SkippingNans<Summary<kSum, SumType>, 0>},
      {"ops.Nanvar", MomentOfNumbers<Moment::kVariance>},
      {"ops.Norm", Norm},
      {"ops.Normalize", Normalize},
      {"ops.Prod", Summary<kProduct, SumType>},
      {"ops.Ptp", PeakToPeak},
      {"ops.Std", Spread<true>},
      {"ops.Sum", Summary<kSum, SumType>},
      {"ops.Trace", Trace},
      {"ops.Trapezoid", Trapezoid},
      {"ops.Var", Spread<false>},
  };
}

}  // namespace limber::keras_import
