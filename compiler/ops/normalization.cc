#include "compiler/ops/normalization.h"

#include "compiler/ops/arithmetic.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduce.h"

namespace limber {
namespace {

Value Average(Builder& op, Value x, const Axes& axes, Builder::Element term) {
  ExpectFloat(x);
  const DType dtype = ComputeType(x.dtype());
  return ReduceAxes(op, dtype, x.shape(), axes, Op::kAdd, term,
                    [&](Expr sum) { return sum / Cast(dtype, Product(x.shape().Pick(axes))); });
}

Value InverseRoot(Builder& op, Value x, double epsilon) {
  return Map(op, x, [&](Expr element) { return 1 / Sqrt(element + epsilon); });
}

// (x - center) * factor * scale + bias, without the steps whose operand is absent.
Value Rescale(Builder& op, DType dtype, Value x, Value center, Value factor, Value scale,
              Value bias) {
  for (Value given : {scale, bias}) {
    if (given) RequireBroadcastsTo(op, given, x.shape());
  }
  return op.Generate(dtype, x.shape(), [&](const Index& at) {
    Expr y = Widen(x[at]);
    auto read = [&](Value operand) { return Cast(y.dtype(), Broadcasted(operand, x.shape(), at)); };
    if (center) y = y - read(center);
    y = y * read(factor);
    if (scale) y = y * read(scale);
    return bias ? y + read(bias) : y;
  });
}

// A view of `parameter` that broadcasts to `x` from the channel axis on.
Value AlongChannels(Builder& op, Value parameter, Value x) {
  if (!parameter) return parameter;
  Expect(parameter.rank() >= 1 && parameter.rank() < x.rank(),
         "expected an element for each channel of ", x.type(), ", got ", parameter.type());
  const Shape shape = x.shape().From(1).Before(parameter.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    op.Require(Eq(parameter.dim(axis), shape[axis]), "expected an element for each channel of ",
               x.shape(), ", got ", parameter.shape());
  }
  // A fixed size is kept, so that what follows from constants is still folded.
  return Unsqueeze(op, parameter, AxisRange(shape.rank(), x.rank() - 1));
}

void ExpectChannels(Value x) {
  Expect(x.rank() >= 2, "expected a batch axis and a channel axis, got ", x.type());
}

}  // namespace

Moments MomentsOf(Builder& op, Value x, const Axes& axes) {
  // Two passes, as the mean of squares less the square of the mean can cancel to nothing.
  const Value mean = Average(op, x, axes, [&](const Index& at) { return x[at]; });
  return {mean, Average(op, x, axes, [&](const Index& at) {
            return Square(x[at] - Broadcasted(mean, x.shape(), at));
          })};
}

Normalized LayerNorm(Builder& op, Value x, int64_t first_axis, Value scale, Value bias,
                     double epsilon) {
  const Axes axes = AxisRange(NormalizeAxis(first_axis, x.rank()), x.rank());
  const auto [mean, variance] = MomentsOf(op, x, axes);
  const Value factor = InverseRoot(op, variance, epsilon);
  return {Rescale(op, x.dtype(), x, mean, factor, scale, bias), mean, factor};
}

Value RmsNorm(Builder& op, Value x, int64_t first_axis, Value scale, double epsilon, DType dtype) {
  const Axes axes = AxisRange(NormalizeAxis(first_axis, x.rank()), x.rank());
  const Value power = Average(op, x, axes, [&](const Index& at) { return Square(x[at]); });
  return Rescale(op, dtype, x, {}, InverseRoot(op, power, epsilon), scale, {});
}

Value BatchNorm(Builder& op, Value x, const Moments& moments, Value scale, Value bias,
                double epsilon) {
  ExpectFloat(x);
  ExpectChannels(x);
  // What does not depend on `x` stands apart, to be folded when it is constant.
  const DType dtype = ComputeType(x.dtype());
  auto channels = [&](Value given) { return Convert(op, AlongChannels(op, given, x), dtype); };
  Value factor = InverseRoot(op, channels(moments.variance), epsilon);
  if (scale) factor = Map(op, factor, channels(scale), std::multiplies());
  Value shift = Map(op, channels(moments.mean), factor, [](Expr m, Expr f) { return -m * f; });
  if (bias) shift = Map(op, shift, channels(bias), std::plus());
  return Rescale(op, x.dtype(), x, {}, factor, {}, shift);
}

Value InstanceNorm(Builder& op, Value x, Value scale, Value bias, double epsilon) {
  ExpectChannels(x);
  const auto [mean, variance] = MomentsOf(op, x, AxisRange(2, x.rank()));
  return Rescale(op, x.dtype(), x, mean, InverseRoot(op, variance, epsilon),
                 AlongChannels(op, scale, x), AlongChannels(op, bias, x));
}

Value GroupNorm(Builder& op, Value x, Dim groups, Value scale, Value bias, double epsilon) {
  ExpectChannels(x);
  op.Require(groups > 0 && Eq(x.dim(1) % groups, 0), "cannot split the channels of ", x.shape(),
             " into ", groups, " groups");
  const Dim members = x.dim(1) / groups;
  const Shape shape = x.shape().With(1, members).Inserting(1, groups);
  const Value grouped = op.Generate(x.dtype(), shape, [&](const Index& at) {
    return x[at.Without(2).With(1, at[1] * members + at[2])];
  });
  const auto [mean, variance] = MomentsOf(op, grouped, AxisRange(2, shape.rank()));
  auto of_channel = [&](Value of_group) {
    return op.Generate(
        of_group.dtype(), of_group.shape().Without(2).With(1, x.dim(1)),
        [&](const Index& at) { return of_group[at.With(1, at[1] / members).Inserting(2, 0)]; });
  };
  return Rescale(op, x.dtype(), x, of_channel(mean), of_channel(InverseRoot(op, variance, epsilon)),
                 AlongChannels(op, scale, x), AlongChannels(op, bias, x));
}

Value Standardize(Builder& op, Value x, const Axes& axes, double epsilon) {
  const auto [mean, variance] = MomentsOf(op, x, axes);
  const Value factor = Map(op, variance, [&](Expr v) { return 1 / (Sqrt(v) + epsilon); });
  return Rescale(op, x.dtype(), x, mean, factor, {}, {});
}

Value LpNormalize(Builder& op, Value x, int64_t axis, int64_t order) {
  ExpectFloat(x);
  Expect(order == 1 || order == 2, "expected a norm of order 1 or 2, got ", order);
  const Value norm = Summarize(op, Convert(op, x, ComputeType(x.dtype())),
                               order == 1 ? Statistic::kL1Norm : Statistic::kL2Norm, {axis},
                               /*keep_axes=*/true);
  return Map(op, x, norm, [](Expr e, Expr n) { return Select(Eq(n, 0), 0, e / n); });
}

}  // namespace limber
