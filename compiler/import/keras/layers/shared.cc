#include "compiler/import/keras/layers/shared.h"

#include "absl/strings/substitute.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduce.h"

namespace limber::keras_import {

void ExpectDense(LayerConfig& config) {
  Expect(!config.Bool("sparse", false), "sparse results are not supported; use sparse=False");
}

std::optional<DType> ReadResultType(LayerConfig& config) {
  const Json& given = config.Get("dtype");
  return given.is_text() ? std::optional(DTypeNamed(given.text())) : std::nullopt;
}

Value Flattened(Builder& op, Value x) { return Reshape(op, x, {x.count()}); }

Value Reduction::Of(Builder& op, Value x, Statistic statistic) const {
  return Summarize(op, x, statistic, ToShape(AxesOf(x)), keeps_axes);
}

Value Reduction::Finish(Builder& op, Value y) const {
  return keeps_axes ? y : Squeeze(op, y, AxesOf(y));
}

Value MapReal(Builder& op, Value x, const ElementFunction& function) {
  const DType dtype = RealType(x.dtype());
  return Map(op, x, [&](Expr e) { return function(Cast(ComputeType(dtype), e)); }, dtype);
}

Value AddBias(Builder& op, Value x, Value bias) {
  if (!bias) return x;
  RequireBroadcastsTo(op, bias, x.shape());
  return op.Generate(x.dtype(), x.shape(),
                     [&](const Index& at) { return x[at] + Broadcasted(bias, x.shape(), at); });
}

Value WithAxesLast(Builder& op, Value x, const Axes& axes,
                   absl::FunctionRef<Value(Value)> transform) {
  const Axes order = OtherAxes(axes, x.rank()).Then(NormalizeAxes(axes, x.rank()));
  if (order == AxisRange(0, x.rank())) return transform(x);
  return Transpose(op, transform(Transpose(op, x, order)), InversePermutation(order));
}

Value RepeatEach(Builder& op, Value x, int64_t axis, int64_t count) {
  const Shape shape = x.shape().With(axis, x.dim(axis) * count);
  op.RequireValidShape(shape);
  return op.Generate(x.dtype(), shape,
                     [&](const Index& at) { return x[at.With(axis, at[axis] / count)]; });
}

Value MaskedSoftmax(Builder& op, Value x, const Axes& axes, Value mask) {
  x = AsReals(op, x);
  if (mask) {
    RequireBroadcastsTo(op, mask, x.shape());
    auto admitted = [&](const Index& at) {
      return Cast(DType::kFloat32, Broadcasted(mask, x.shape(), at)) > 0.5;
    };
    auto masked = [&](Value values, double excluded) {
      return op.Generate(x.dtype(), x.shape(), [&](const Index& at) {
        return Select(admitted(at), Widen(values[at]), excluded);
      });
    };
    const double very_low = x.dtype() == DType::kFloat16 ? -3e4 : -1e9;
    return masked(MaskedSoftmax(op, masked(x, very_low), axes), 0);
  }
  if (axes.rank() == 1) return Softmax(op, x, axes[0]);
  return WithAxesLast(op, x, axes, [&](Value moved) {
    const Shape& shape = moved.shape();
    const int kept = shape.rank() - axes.rank();
    const Value rows = Reshape(op, moved, shape.Before(kept).Then({Product(shape.From(kept))}));
    return Reshape(op, Softmax(op, rows, -1), shape);
  });
}

Value UnitNormalize(Builder& op, Value x, const Axes& axes, double epsilon) {
  x = AsReals(op, x);
  const Value factor = ReduceAxes(
      op, ComputeType(x.dtype()), x.shape(), axes, Op::kAdd,
      [&](const Index& at) { return Square(x[at]); },
      [&](Expr sum) { return 1 / Max(Sqrt(sum), epsilon); });
  return Map(op, x, factor, [](Expr e, Expr f) { return Widen(e) * f; });
}

ImageFormat::ImageFormat(LayerConfig& config, int rank)
    : rank_(rank),
      is_channels_last_(config.OneOf("data_format", {"channels_last", "channels_first"}) ==
                        "channels_last") {}

Axes ImageFormat::SpatialAxes(Value x) const {
  Expect(x.rank() == rank_ + 2, "expected a batch, channels and ", rank_, " spatial axes, got ",
         x.type());
  return is_channels_last_ ? AxisRange(1, rank_ + 1) : AxisRange(2, rank_ + 2);
}

Value ImageFormat::ToOperator(Builder& op, Value x) const {
  const Axes spatial = SpatialAxes(x);
  return is_channels_last_ ? Transpose(op, x, Axes{0, rank_ + 1}.Then(spatial)) : x;
}

Value ImageFormat::FromOperator(Builder& op, Value x) const {
  return is_channels_last_ ? MoveAxis(op, x, 1, -1) : x;
}

Value ImageFormat::Transformed(Builder& op, Value x,
                               absl::FunctionRef<Value(Value)> transform) const {
  if (x.rank() == rank_ + 1) {
    return Squeeze(op, Transformed(op, Unsqueeze(op, x, {0}), transform), {0});
  }
  return FromOperator(op, transform(ToOperator(op, x)));
}

ImageFormat ImageFormat::Fitting(Value x) const {
  ImageFormat format = *this;
  format.rank_ = std::max(x.rank() - 2, 1);
  return format;
}

Padding ReadPadding(LayerConfig& config) {
  return config.OneOf("padding", {"valid", "same"}) == "same" ? Padding::kSameUpper
                                                              : Padding::kExplicit;
}

Axes ForEachSpatialAxis(const Axes& given, int rank) {
  if (given.rank() == 1) return Axes(rank, given[0]);
  Expect(given.rank() == rank, "expected a number for each of ", rank, " spatial axes, got ",
         given.rank());
  return given;
}

WindowOptions ReadWindow(LayerConfig& config, const Axes& kernel) {
  WindowOptions window = {.strides = config.Tuple("strides", kernel.rank()),
                          .dilations = config.Tuple("dilation_rate", kernel.rank())};
  const std::string_view padding = kernel.rank() == 1
                                       ? config.OneOf("padding", {"valid", "same", "causal"})
                                       : config.OneOf("padding", {"valid", "same"});
  if (padding == "same") window.padding = Padding::kSameUpper;
  if (padding == "causal") window.pads = {(kernel[0] - 1) * window.dilations[0], 0};
  return window;
}

Value KernelForOperator(Builder& op, Value kernel) {
  const int rank = kernel.rank() - 2;
  return Transpose(op, kernel, Axes{rank + 1, rank}.Then(AxisRange(0, rank)));
}

void AddForEachRank(LayerKinds& kinds, std::string_view name,
                    const std::function<Layer(LayerConfig&, int)>& configure) {
  for (int rank = 1; rank <= 3; ++rank) {
    kinds.push_back({absl::Substitute(name, rank),
                     [=](LayerConfig& config) { return configure(config, rank); }});
  }
}

}  // namespace limber::keras_import
