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
  const bool is_matmul = IsFloat(dtype) && filters != 1;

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

// The same for few channels, computed a plane at a time so that vectors run along the image.
Value ApplyFiltersInPlanes(Builder& op, Value x, Value weights, const Window& window,
                           int64_t groups) {
  const Dim channels = weights.dim(1);
  const Shape shape = Shape{x.dim(0), weights.dim(0)}.Then(window.windows());
  const Value planes = op.Generate(ComputeType(x.dtype()), shape, [&](const Index& at) {
    const Expr first_channel = at[1] / (weights.dim(0) / groups) * channels;
    return window.OverTaps(
        Op::kAdd, at.From(2), [&](const Index& position, const Index& tap, Expr is_inside) {
          return Reduce(Op::kAdd, channels, [&](Expr channel) {
            return If(is_inside, x[Index{at[0], first_channel + channel}.Then(position)], 0) *
                   weights[Index{at[1], channel}.Then(tap)];
          });
        });
  });
  return MoveAxis(op, planes, 1, -1);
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

// As [batch, windows..., filter].
Value Convolve(Builder& op, Value x, Value weights, const Window& window, int64_t groups) {
  auto patch = [&](Expr batch, Expr channel, const Index& at, const Index& tap) {
    return window.AtTap(
        at, tap, [&](const Index& position) { return x[Index{batch, channel}.Then(position)]; }, 0);
  };
  auto sums = [&] {
    return Values{HasFewChannels(weights.shape(), groups)
                      ? ApplyFiltersInPlanes(op, x, weights, window, groups)
                      : ApplyFilters(op, x.dim(0), window, weights, groups, patch)};
  };
  if (groups == 1 && std::ranges::all_of(window.axes(), IsPointwise)) return sums()[0];
  composite::Convolution convolution = {.input = {x}, .filters = {weights}, .groups = groups};
  for (const WindowAxis& axis : window.axes()) {
    convolution.strides.push_back(axis.stride);
    convolution.dilations.push_back(axis.dilation);
    convolution.padding.push_back(axis.before);
  }
  return op.Composite(convolution, sums)[0];
}

// The next two give a transposed convolution's sums, as [batch, image..., filter].

// What each input position adds at each tap is a matmul. Each output then collects its shares.
Value SumShares(Builder& op, Value x, Value weights, const Window& window, int64_t groups) {
  const DType dtype = ComputeType(x.dtype());
  const Dim channels = weights.dim(0) / groups;
  const Dim filters = weights.dim(1);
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
  return op.Generate(dtype, result, [&](const Index& at) {
    const Index filter = Unflatten(at[-1], {groups, filters});
    return window.SumAt(at.From(1).Before(-1), [&](const Index& from, const Index& tap) {
      const Expr column = Flatten(tap.Then({filter[1]}), columns);
      return shares[Index{filter[0], at[0]}.Then(from).Then({column})];
    });
  });
}

// An output's phase is its padded position modulo the stride, and it only meets the taps of that
// phase. So one plain convolution, with filters for each phase, gives all outputs interleaved.
Value SumByPhases(Builder& op, Value x, Value weights, const Window& window) {
  const Window phased = window.OfOnePhase();
  const Shape filters = window.strides().Then({weights.dim(1)});
  const Shape shape = Shape{Product(filters), weights.dim(0)}.Then(phased.kernel());
  const Value dealt = op.Generate(weights.dtype(), shape, [&](const Index& at) {
    const Index filter = Unflatten(at[0], filters);
    Index source = {at[1], filter[-1]};
    for (int i = 0; i < phased.axes().rank(); ++i)
      source.push_back((shape[2 + i] - 1 - at[2 + i]) * filters[i] + filter[i]);
    return weights[source];
  });
  const Value sums = Convolve(op, x, dealt, phased, 1);

  const Shape result = window.image().Inserting(0, x.dim(0)).Then({weights.dim(1)});
  return op.Generate(sums.dtype(), result, [&](const Index& at) {
    Index place = {at[0]};
    Index phase;
    for (int i = 0; i < phased.axes().rank(); ++i) {
      const WindowAxis& axis = window.axes()[i];
      const Expr padded = at[1 + i] + axis.before;
      place.push_back(FloorDivide(padded, axis.stride) -
                      (phased.axes()[i].taps - 1 - phased.axes()[i].before));
      phase.push_back(FloorModulo(padded, axis.stride));
    }
    return sums[place.Then({Flatten(phase.Then({at[-1]}), filters)})];
  });
}

}  // namespace

bool HasFewChannels(const Shape& weights, Dim groups) {
  if (groups == 1) return (weights[0] <= 4 && weights[1] < 8).proved();
  return (weights[0] <= 8 * groups && weights[1] <= 8).proved();
}

Value Convolution(Builder& op, Value x, Value weights, Value bias,
                  const ConvolutionOptions& options) {
  const Window window = WindowOfWeights(op, x, weights, options);
  return Finish(op, Convolve(op, x, weights, window, options.groups), bias, x.dtype());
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
  auto has_even_phases = [](const WindowAxis& axis) {
    return axis.dilation == 1 && axis.taps % axis.stride == 0;
  };
  // With fewer filters than a panel has columns, the shares fill the vectors better.
  constexpr int64_t kLeastPhasedFilters = 16;
  const bool by_phases =
      groups == 1 && std::ranges::all_of(window.axes(), has_even_phases) &&
      (Product(window.strides()) * weights.dim(1) >= kLeastPhasedFilters).proved();
  return Finish(
      op,
      by_phases ? SumByPhases(op, x, weights, window) : SumShares(op, x, weights, window, groups),
      bias, x.dtype());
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
