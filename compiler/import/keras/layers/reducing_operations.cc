#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/einsum.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/reduce.h"
#include "compiler/ops/scan.h"

namespace limber::keras_import {
namespace {

// The settings `axis` and `keepdims`.
struct Reduction {
  explicit Reduction(LayerConfig& config)
      : is_total(!config.Has("axis")),
        axes(config.Ints("axis")),
        keeps_axes(config.Bool("keepdims", false)) {}

  Axes AxesOf(Value x) const { return is_total ? AxisRange(0, x.rank()) : axes; }
  Value Of(Builder& op, Value x, Statistic statistic) const {
    return Summarize(op, x, statistic, ToShape(AxesOf(x)), keeps_axes);
  }
  // For a result that has kept its axes.
  Value Finish(Builder& op, Value y) const { return keeps_axes ? y : Squeeze(op, y, AxesOf(y)); }

  bool is_total;
  Axes axes;
  bool keeps_axes;
};

DType SumType(DType dtype) {
  if (IsFloat(dtype) || ByteSize(dtype) >= 4) return dtype;
  return IsUnsigned(dtype) ? DType::kUInt32 : DType::kInt32;
}

DType OwnType(DType dtype) { return dtype; }

template <Statistic kStatistic, DType (*ResultType)(DType)>
Layer Summary(LayerConfig& config) {
  Expect(!config.Has("initial"),
         "initial is not supported; apply ops.maximum or ops.minimum after");
  const std::optional<DType> dtype = ReadResultType(config);
  return DroppingMask([=, reduction = Reduction(config)](Builder& op, Value x) {
    return reduction.Of(op, As(op, x, dtype.value_or(ResultType(x.dtype()))), kStatistic);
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
    x = As(op, x, RealType(x.dtype()));
    const Value variance = reduction.Finish(op, MomentsOf(op, x, reduction.AxesOf(x)).variance);
    return Map(op, variance, [](Expr v) { return kTakesRoot ? Sqrt(v) : v; }, x.dtype());
  });
}

template <Op kExtreme>
Layer Position(LayerConfig& config) {
  return DroppingMask([reduction = Reduction(config)](Builder& op, Value x) {
    const Value found = reduction.is_total
                            ? Reshape(op, ArgExtreme(op, Reshape(op, x, {x.count()}), 0, kExtreme),
                                      Shape(x.rank(), 1))
                            : ArgExtreme(op, x, reduction.axes[0], kExtreme);
    return Convert(op, reduction.Finish(op, found), DType::kInt32);
  });
}

Layer Cumsum(LayerConfig& config) {
  const std::optional<DType> dtype = ReadResultType(config);
  const bool flattens = !config.Has("axis");
  return DroppingMask([=, axis = config.Int("axis", 0)](Builder& op, Value x) {
    x = As(op, x, dtype.value_or(x.dtype() == DType::kBool ? DType::kInt32 : x.dtype()));
    if (flattens) x = Reshape(op, x, {x.count()});
    return Accumulate(op, x, NormalizeAxis(axis, x.rank()), Op::kAdd);
  });
}

Layer Normalize(LayerConfig& config) {
  Expect(config.Int("order", 2) == 2, "only order=2 is supported; divide by the norm instead");
  const double epsilon = config.Real("epsilon", 1e-7);
  return DroppingMask([=, reduction = Reduction(config)](Builder& op, Value x) {
    return UnitNormalize(op, x, reduction.AxesOf(x), epsilon);
  });
}

Tensors Matmul(Builder& op, LayerCall& call) {
  const Values operands = Promote(op, {call.tensor(0, "x1"), call.tensor(1, "x2")});
  return {MatMul(op, operands[0], operands[1])};
}

Layer EinsumOperation(LayerConfig& config) {
  return [equation = config.Text("subscripts")](Builder& op, LayerCall& call) {
    return Tensors{Einsum(op, equation, Promote(op, call.all_positional()))};
  };
}

}  // namespace

LayerKinds ReducingOperations() {
  using enum Statistic;
  return {
      {"ops.All", Quantifier<kMinimum>},

      {"ops.Any", Quantifier<kMaximum>},
      {"ops.Argmax", Position<Op::kMaximum>},
      {"ops.Argmin", Position<Op::kMinimum>},
      {"ops.Cumsum", Cumsum},
      {"ops.Einsum", EinsumOperation},
      {"ops.Logsumexp", Summary<kLogSumExp, RealType>},
      {"ops.Matmul", [](LayerConfig&) { return Layer(Matmul); }},
      {"ops.Max", Summary<kMaximum, OwnType>},
      {"ops.Mean", Summary<kMean, RealType>},
      {"ops.Min", Summary<kMinimum, OwnType>},
      {"ops.Normalize", Normalize},
      {"ops.Prod", Summary<kProduct, SumType>},
      {"ops.Std", Spread<true>},
      {"ops.Sum", Summary<kSum, SumType>},
      {"ops.Var", Spread<false>},
  };
}

}  // namespace limber::keras_import
