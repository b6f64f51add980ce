#include "compiler/ops/convolution.h"

#include <algorithm>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/interpolation.h"
#include "compiler/ops/movement.h"

namespace limber {
namespace {

void ExpectOperands(Value x, Value weights, int64_t groups) {
  ExpectSameType(x, weights);
  Expect(weights.rank() == x.rank(), "expected weights of the input's rank, got ", weights.type(),
         " for ", x.type());
  Expect(groups >= 1 && groups <= INT32_MAX, "expected from 1 to ", INT32_MAX, " groups, got ",
         groups);
}

Window WindowOfWeights(Builder& op, Value x, Value weights, const ConvolutionOptions& options) {
  ExpectOperands(x, weights, options.groups);
  const Window window = Window::Over(op, SpatialShape(x), SpatialShape(weights), options.window);
  op.Require(Eq(x.dim(1), weights.dim(1) * options.groups), "expected ",
             weights.dim(1) * options.groups, " channels for weights ", weights.shape(), " in ",
             options.groups, " groups, got ", x.shape());
  op.Require(Eq(weights.dim(0) % options.groups, 0), "expected filters that divide into ",
             options.groups, " groups, got weights ", weights.shape());
  return window;
}

bool IsPointwise(const WindowAxis& axis) {
  return axis.taps == 1 && axis.stride == 1 && axis.before == 0 && axis.after == 0;
}

// What one tap of one window sees.
using Patch =
    absl::FunctionRef<Expr(Expr batch, Expr channel, const Index& window, const Index& tap)>;

// The product of each patch with each filter, as [batch, windows..., filter].
Value ApplyFilters(Builder& op, Dim batch, const Window& window, Value weights, int64_t groups,
                   Patch patch) {
  const DType dtype = ComputeType(weights.dtype());
  const Dim channels = weights.dim(1);
  const Dim filters = weights.dim(0) / groups;
  const Shape places = window.windows().Inserting(0, batch);
  const Shape depth = window.kernel().Then({channels});
  // One sum is what the tuned matmul takes. Where that cannot help, nested sums spare the
  // divisions.
  const bool is_matmul = dtype == DType::kFloat32 && filters != 1;

  auto sum = [&](Expr group, const Index& place, Expr filter) {
    auto term = [&](const Index& k) {
      const Index tap = k.Before(-1);
      return patch(place[0], group * channels + k[-1], place.From(1), tap) *
             weights[Index{group * filters + filter, k[-1]}.Then(tap)];
    };
    if (!is_matmul) return Reduce(Op::kAdd, depth, term);
    return Reduce(Op::kAdd, Product(depth), [&](Expr k) { return term(Unflatten(k, depth)); });
  };
  if (groups == 1) {
    return op.Generate(dtype, places.Then({filters}),
                       [&](const Index& at) { return sum(Dim(0), at.Before(-1), at[-1]); });
  }
  const Value grouped =
      op.Generate(dtype, places.Inserting(0, groups).Then({filters}),
                  [&](const Index& at) { return sum(at[0], at.From(1).Before(-1), at[-1]); });
  return Reshape(op, MoveAxis(op, grouped, 0, -2), places.Then({weights.dim(0)}));
}

// From channels-last sums to the operator's result.
Value Finish(Builder& op, Value sums, Value bias, DType dtype) {
  if (!bias) return MoveAxis(op, Convert(op, sums, dtype), -1, 1);
  Expect(bias.rank() == 1 && bias.dtype() == dtype, "expected a vector of ", dtype,
         " as bias, got ", bias.type());
  op.Require(Eq(bias.dim(0), sums.dim(-1)), "expected a bias for ", sums.dim(-1), " channels, got ",
             bias.shape());
  const Value biased =
      op.Generate(dtype, sums.shape(), [&](const Index& at) { return sums[at] + bias[{at[-1]}]; });
  return MoveAxis(op, biased, -1, 1);
}

}  // namespace

Value Convolution(Builder& op, Value x, Value weights, Value bias,
                  const ConvolutionOptions& options) {
  const Window window = WindowOfWeights(op, x, weights, options);
  auto patch = [&](Expr batch, Expr channel, const Index& at, const Index& tap) {
    return window.AtTap(
        at, tap, [&](const Index& position) { return x[Index{batch, channel}.Then(position)]; }, 0);
  };
  auto sums = [&] {
    return Values{ApplyFilters(op, x.dim(0), window, weights, options.groups, patch)};
  };
  if (options.groups == 1 && std::ranges::all_of(window.axes(), IsPointwise)) {
    return Finish(op, sums()[0], bias, x.dtype());
  }
  composite::Convolution convolution = {
      .input = {x}, .filters = {weights}, .groups = options.groups};
  for (const WindowAxis& axis : window.axes()) {
    convolution.strides.push_back(axis.stride);
    convolution.dilations.push_back(axis.dilation);
    convolution.padding.push_back(axis.before);
  }
  return Finish(op, op.Composite(convolution, sums)[0], bias, x.dtype());
}

Value TransposedConvolution(Builder& op, Value x, Value weights, Value bias,
                            const ConvolutionOptions& options, const Axes& output_padding,
                            const Shape& output_size) {
  const int64_t groups = options.groups;
  ExpectOperands(x, weights, groups);
  const Window window = Window::Covering(op, SpatialShape(x), SpatialShape(weights), options.window,
                                         output_padding, output_size);
  op.Require(Eq(x.dim(1), weights.dim(0)) && Eq(weights.dim(0) % groups, 0), "expected ",
             weights.dim(0), " channels that divide into ", groups, " groups for weights ",
             weights.shape(), ", got ", x.shape());
  const DType dtype = ComputeType(x.dtype());
  const Dim channels = weights.dim(0) / groups;
  const Dim filters = weights.dim(1);

  // What each input position adds at each tap is a matmul.
  const Shape columns = window.kernel().Then({filters});
  const Shape shape = Shape{groups, x.dim(0)}.Then(window.windows()).Then({Product(columns)});
  const Value shares = op.Generate(dtype, shape, [&](const Index& at) {
    const Index column = Unflatten(at[-1], columns);
    return Reduce(Op::kAdd, channels, [&](Expr k) {
      const Expr channel = at[0] * channels + k;
      return x[Index{at[1], channel}.Then(at.From(2).Before(-1))] *
             weights[Index{channel, column[-1]}.Then(column.Before(-1))];
    });
  });

  const Shape result = window.image().Inserting(0, x.dim(0)).Then({filters * groups});
  const Value sums = op.Generate(dtype, result, [&](const Index& at) {
    const Index filter = Unflatten(at[-1], {groups, filters});
    return window.SumAt(at.From(1).Before(-1), [&](const Index& from, const Index& tap) {
      const Expr column = Flatten(tap.Then({filter[1]}), columns);
      return shares[Index{filter[0], at[0]}.Then(from).Then({column})];
    });
  });
  return Finish(op, sums, bias, x.dtype());
}

Value IntegerConvolution(Builder& op, Value x, Value x_zero, Value weights, Value weights_zero,
                         Value bias, const ConvolutionOptions& options) {
  auto centered = [&](Value integers, Value zero) {
    Expect(IsInteger(integers.dtype()), "expected integers, got ", integers.type());
    const Value wide = Convert(op, integers, DType::kInt32);
    if (!zero) return wide;
    ExpectSameType(integers, zero);
    const Value column = Reshape(op, zero, Shape(integers.rank(), 1).With(0, zero.count()));
    RequireBroadcastsTo(op, column, wide.shape());
    return op.Generate(DType::kInt32, wide.shape(), [&](const Index& at) {
      return wide[at] - Cast(DType::kInt32, Broadcasted(column, wide.shape(), at));
    });
  };
  if (x_zero) op.Require(Eq(x_zero.count(), 1), "expected one zero point, got ", x_zero.shape());
  return Convolution(op, centered(x, x_zero), centered(weights, weights_zero), bias, options);
}

Value DeformableConvolution(Builder& op, Value x, Value weights, Value bias, Value offsets,
                            Value mask, const ConvolutionOptions& options, int64_t offset_groups) {
  const Window window = WindowOfWeights(op, x, weights, options);
  const int rank = window.axes().rank();
  ExpectOperands(x, offsets, offset_groups);
  op.Require(Eq(x.dim(1) % offset_groups, 0), "expected channels that divide into ", offset_groups,
             " offset groups, got ", x.shape());
  const Shape taps = window.kernel().Inserting(0, offset_groups);
  const Shape per_tap = Shape{x.dim(0), Product(taps)}.Then(window.windows());
  RequireShape(op, "offsets", offsets, per_tap.With(1, per_tap[1] * rank));
  if (mask) RequireShape(op, "a mask", mask, per_tap);
  RequireSampleable(op, x, Product(per_tap));

  auto patch = [&](Expr batch, Expr channel, const Index& at, const Index& tap) {
    const Expr row = Flatten(tap.Inserting(0, channel / (x.dim(1) / offset_groups)), taps);
    std::vector<Taps> around;
    for (int i = 0; i < rank; ++i) {
      const WindowAxis& axis = window.axes()[i];
      const Expr offset = Widen(offsets[Index{batch, row * rank + i}.Then(at)]);
      const Expr position = Cast(offset.dtype(), axis.Position(at[i], tap[i])) + offset;
      around.push_back(TapsAround(position, axis.image, Interpolation::kLinear, Border::kZeros));
    }
    const Expr sample = Interpolate(x, {batch, channel}, around);
    return mask ? sample * mask[Index{batch, row}.Then(at)] : sample;
  };
  return Finish(op, ApplyFilters(op, x.dim(0), window, weights, options.groups, patch), bias,
                x.dtype());
}

Value ColumnsToImage(Builder& op, Value columns, const Shape& image, const Shape& kernel,
                     const WindowOptions& options) {
  Expect(columns.rank() == 3, "expected [batch, channels * taps, windows], got ", columns.type());
  op.RequireValidShape(image);
  const Window window = Window::Over(op, image, kernel, options);
  const Dim taps = Product(kernel);
  op.Require(Eq(columns.dim(1) % taps, 0) && Eq(columns.dim(2), Product(window.windows())),
             "expected a multiple of ", taps, " rows and ", Product(window.windows()),
             " columns, got ", columns.shape());
  const Shape shape = Shape{columns.dim(0), columns.dim(1) / taps}.Then(image);
  return op.Generate(columns.dtype(), shape, [&](const Index& at) {
    return window.SumAt(at.From(2), [&](const Index& from, const Index& tap) {
      return columns[{at[0], at[1] * taps + Flatten(tap, kernel), Flatten(from, window.windows())}];
    });
  });
}

}  // namespace limber
