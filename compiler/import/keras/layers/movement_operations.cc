#include <algorithm>

#include "compiler/import/keras/layers/einops.h"
#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/diagonals.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/padding.h"
#include "compiler/ops/rearranging.h"
#include "compiler/ops/reshaping.h"
#include "compiler/ops/shifting.h"
#include "compiler/ops/slicing.h"

namespace limber::keras_import {
namespace {

Layer ReshapeOperation(LayerConfig& config) {
  return DroppingMask([target = ToShape(config.Ints("newshape"))](Builder& op, Value x) {
    return ReshapeInferring(op, x, target);
  });
}

Layer ExpandDims(LayerConfig& config) {
  return DroppingMask(
      [axes = config.Ints("axis")](Builder& op, Value x) { return Unsqueeze(op, x, axes); });
}

Layer SqueezeOperation(LayerConfig& config) {
  Expect(config.Has("axis"), "the rank would depend on the sizes; give an axis");
  return DroppingMask(
      [axes = config.Ints("axis")](Builder& op, Value x) { return Squeeze(op, x, axes); });
}

Layer TransposeOperation(LayerConfig& config) {
  return DroppingMask([axes = config.Ints("axes")](Builder& op, Value x) {
    const Axes all = AxisRange(0, x.rank());
    return Transpose(op, x,
                     axes.empty() ? Axes(all.rbegin(), all.rend()) : NormalizeAxes(axes, x.rank()));
  });
}

Value SwapAxes(Builder& op, Value x, int64_t a, int64_t b) {
  Axes order = AxisRange(0, x.rank());
  std::swap(order[a], order[b]);
  return Transpose(op, x, order);
}

Layer Swapaxes(LayerConfig& config) {
  return DroppingMask([a = config.Int("axis1"), b = config.Int("axis2")](Builder& op, Value x) {
    return SwapAxes(op, x, a, b);
  });
}

Layer Moveaxis(LayerConfig& config) {
  return DroppingMask(
      [from = config.Ints("source"), to = config.Ints("destination")](Builder& op, Value x) {
        Expect(from.rank() == to.rank(), "expected a destination for each source");
        auto leading = [&](const Axes& moved) {
          return NormalizeAxes(moved, x.rank()).Then(OtherAxes(moved, x.rank()));
        };
        return Transpose(op, x, leading(from).Pick(InversePermutation(leading(to))));
      });
}

Layer FlipOperation(LayerConfig& config) {
  const bool flips_all = !config.Has("axis");
  return DroppingMask([=, axes = config.Ints("axis")](Builder& op, Value x) {
    for (int64_t axis : flips_all ? AxisRange(0, x.rank()) : axes) x = Flip(op, x, axis);
    return x;
  });
}

// Element i, counts[i] times in a row.
Value RepeatUnevenly(Builder& op, Value x, int64_t axis, const Axes& counts) {
  op.Require(Eq(x.dim(axis), counts.rank()), "expected ", counts.rank(), " on axis ", axis,
             ", got ", x.shape());
  Values runs;
  for (int i = 0; i < counts.rank(); ++i) {
    runs.push_back(RepeatEach(op, Narrow(op, x, axis, i, 1), axis, counts[i]));
  }
  return Concat(op, runs, axis);
}

Layer Repeat(LayerConfig& config) {
  return DroppingMask(
      [counts = config.Ints("repeats"), axis = OptionalAxis(config)](Builder& op, Value x) {
        x = axis.Prepare(op, x);
        return counts.rank() == 1 ? RepeatEach(op, x, axis.number, counts[0])
                                  : RepeatUnevenly(op, x, axis.number, counts);
      });
}

Layer TileOperation(LayerConfig& config) {
  return DroppingMask([repeats = ToShape(config.Ints("repeats"))](Builder& op, Value x) {
    const int rank = std::max(x.rank(), repeats.rank());
    return Tile(op, Unsqueeze(op, x, AxisRange(0, rank - x.rank())),
                Shape(rank - repeats.rank(), 1).Then(repeats));
  });
}

// Reflects at the edges, so that the outermost elements come twice.
Value PadSymmetrically(Builder& op, Value x, const Shape& before, const Shape& after) {
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape.push_back(before[axis] + x.dim(axis) + after[axis]);
  }
  shape = ValidShape(op, shape);
  op.Require(x.count() > 0 || Eq(Product(shape), 0), x.shape(), " has no elements to pad with");
  return op.Generate(x.dtype(), shape, [&](Index at) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (shape[axis] == x.dim(axis) && before[axis] == 0) continue;
      const Dim period = Max(2 * x.dim(axis), 1);
      const Expr phase = FloorModulo(at[axis] - before[axis], period);
      at[axis] = Min(phase, period - 1 - phase);
    }
    return x[at];
  });
}

Layer PadOperation(LayerConfig& config) {
  const Axes widths = config.Ints("pad_width");
  const std::string_view mode = config.OneOf("mode", {"constant", "reflect", "symmetric"});
  return [=](Builder& op, LayerCall& call) {
    const Value x = call.input().value();
    const Value fill = call.tensor(1, "constant_values").value();
    Expect(widths.rank() == 2 || widths.rank() == 2 * x.rank(),
           "expected a pair of widths for each axis of ", x.type());
    Shape before;
    Shape after;
    for (int axis = 0; axis < x.rank(); ++axis) {
      before.push_back(widths[2 * axis % widths.rank()]);
      after.push_back(widths[2 * axis % widths.rank() + 1]);
    }
    if (mode == "symmetric") return Tensors{PadSymmetrically(op, x, before, after)};
    const Expr element = fill ? SoleElement(op, fill, "constant_values") : Expr(0);
    return Tensors{Pad(op, x, before, after,
                       mode == "reflect" ? PadMode::kReflect : PadMode::kConstant,
                       Cast(x.dtype(), element))};
  };
}

Layer BroadcastTo(LayerConfig& config) {
  const std::optional<DType> dtype = ReadResultType(config);
  return DroppingMask([=, sizes = ToShape(config.Ints("shape"))](Builder& op, Value x) {
    const Shape shape = ValidShape(op, sizes);
    RequireBroadcastsTo(op, x, shape);
    return op.Generate(dtype.value_or(x.dtype()), shape,
                       [&](const Index& at) { return Broadcasted(x, shape, at); });
  });
}

Layer RollOperation(LayerConfig& config) {
  const bool flattens = !config.Has("axis");
  const Axes axes = flattens ? Axes{0} : config.Ints("axis");
  const Axes shifts = config.Ints("shift");
  return DroppingMask([=](Builder& op, Value x) {
    Value y = flattens ? Flattened(op, x) : x;
    // A single one of either goes with each of the other.
    for (int i = 0; i < std::max(axes.rank(), shifts.rank()); ++i) {
      y = Roll(op, y, axes[axes.rank() == 1 ? 0 : i], shifts[shifts.rank() == 1 ? 0 : i]);
    }
    return Reshape(op, y, x.shape());
  });
}

Layer Rot90(LayerConfig& config) {
  const Axes plane = config.Tuple("axes", 2, -kMaxRank);
  return DroppingMask([=, turns = config.Int("k") & 3](Builder& op, Value x) {
    for (int64_t turn = 0; turn < turns; ++turn) {
      x = SwapAxes(op, Flip(op, x, plane[1]), plane[0], plane[1]);
    }
    return x;
  });
}

template <int kAxis>
Value FlipAxis(Builder& op, Value x) {
  return Flip(op, x, kAxis);
}

template <bool kUpper>
Layer TriangleOperation(LayerConfig& config) {
  return DroppingMask(
      [offset = config.Int("k")](Builder& op, Value x) { return Triangle(op, x, offset, kUpper); });
}

Layer DiagonalOperation(LayerConfig& config) {
  const Axes plane = {config.Int("axis1"), config.Int("axis2")};
  return DroppingMask([=, offset = config.Int("offset")](Builder& op, Value x) {
    return Diagonal(op, x, offset, plane);
  });
}

Layer Diag(LayerConfig& config) {
  return DroppingMask([offset = config.Int("k")](Builder& op, Value x) {
    return (x.rank() == 1 ? OnDiagonal : Diagonal)(op, x, offset, {0, 1});
  });
}

Layer Diagflat(LayerConfig& config) {
  return DroppingMask([offset = config.Int("k")](Builder& op, Value x) {
    return OnDiagonal(op, Flattened(op, x), offset, {0, 1});
  });
}

}  // namespace

LayerKinds MovementOperations() {
  return {
      {"ops.BroadcastTo", BroadcastTo},
      {"ops.Diag", Diag},
      {"ops.Diagflat", Diagflat},
      {"ops.Diagonal", DiagonalOperation},
      {"ops.ExpandDims", ExpandDims},
      {"ops.Flip", FlipOperation},
      {"ops.Fliplr", WithoutSettings(DroppingMask(FlipAxis<1>))},
      {"ops.Flipud", WithoutSettings(DroppingMask(FlipAxis<0>))},
      {"ops.Full", BroadcastTo},
      {"ops.Moveaxis", Moveaxis},
      {"ops.Pad", PadOperation},
      {"ops.Ravel", WithoutSettings(DroppingMask(Flattened))},
      {"ops.Rearrange", WithoutSettings(Rearrange)},
      {"ops.Repeat", Repeat},
      {"ops.Reshape", ReshapeOperation},
      {"ops.Roll", RollOperation},
      {"ops.Rot90", Rot90},
      {"ops.Squeeze", SqueezeOperation},
      {"ops.Swapaxes", Swapaxes},
      {"ops.Tile", TileOperation},
      {"ops.Transpose", TransposeOperation},
      {"ops.Tril", TriangleOperation<false>},
      {"ops.Triu", TriangleOperation<true>},
  };
}

}  // namespace limber::keras_import
