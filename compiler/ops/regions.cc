#include "compiler/ops/regions.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/interpolation.h"

namespace limber {
namespace {

Shape CheckedResultShape(Builder& op, Value image, Value boxes, const RegionOptions& regions) {
  Expect(image.rank() == 4 && IsFloat(image.dtype()),
         "expected floating-point [batch, channel, height, width], got ", image.type());
  ExpectSameType(image, boxes);
  Expect(boxes.rank() == 2, "expected a matrix of regions, got ", boxes.type());
  RequireShape(op, "regions", boxes, {boxes.dim(0), 4});
  Expect(regions.bins.rank() == 2 && (regions.bins[0] >= 1 && regions.bins[1] >= 1).proved(),
         "expected a positive height and width of the output, got ", regions.bins);
  const Shape shape = Shape{boxes.dim(0), image.dim(1)}.Then(regions.bins);
  op.RequireValidShape(shape);
  RequireSampleable(op, image, boxes.dim(0));
  return shape;
}

Value CheckedBatches(Builder& op, Value image, Value batches, Dim regions) {
  RequireShape(op, "batch indices", batches, {regions});
  const Dim count = image.dim(0);
  op.Require(count > 0 || Eq(regions, 0), "expected an image for the regions, got ", image.shape());
  return op.Generate(DType::kInt64, {regions}, [&](const Index& at) {
    const Expr batch = Cast(DType::kInt64, batches[at]);
    return If(
        batch >= 0 && batch < count, batch,
        op.Fault(DType::kInt64, "batch index ", batch, " is out of range for ", count, " images"));
  });
}

// The scaled coordinate at which a box starts (end 0) or ends (end 1) along a spatial axis.
Expr BoxEnd(Value boxes, const RegionOptions& regions, Expr region, int axis, int end) {
  return boxes[{region, 2 * end + 1 - axis}] * regions.scale;
}

// A sum cannot be longer for some regions than for others, so all run to the greatest count.
Dim GreatestCount(Builder& op, Value counts) {
  const Expr greatest =
      Reduce(Op::kMaximum, counts.shape(), [&](const Index& at) { return counts[at]; });
  return op.SizeOf(Max(greatest, 0), {0, INT32_MAX});
}

// Along one axis, each sample of a bin blends two pixels.
struct AlignedAxis {
  Value samples;  // [region]
  Dim taps;
  Value indices;  // [region, tap, bin]
  Value weights;
};

AlignedAxis AlignAxis(Builder& op, Value image, Value boxes, const RegionOptions& regions,
                      const RoiAlignOptions& options, int axis) {
  const DType real = ComputeType(image.dtype());
  const Dim size = image.dim(2 + axis);
  auto end = [&](Expr region, int which) {
    return BoxEnd(boxes, regions, region, axis, which) - (options.half_pixel ? 0.5 : 0.0);
  };
  auto bin_size = [&](Expr region) {
    const Expr length = end(region, 1) - end(region, 0);
    return (options.half_pixel ? length : Max(length, 1)) / Cast(real, regions.bins[axis]);
  };
  const Value samples = op.Generate(DType::kInt32, {boxes.dim(0)}, [&](const Index& at) {
    return options.samples > 0 ? Expr(options.samples) : Max(Ceil(bin_size(at[0])), 0);
  });
  const Dim taps = 2 * (options.samples > 0 ? Dim(options.samples) : GreatestCount(op, samples));
  const Shape table = {boxes.dim(0), taps, regions.bins[axis]};
  // Nearly all the samples of such a box would lie outside, and take for ever.
  op.Require(Condition(options.samples > 0) || taps <= 16 * size + 128, "a region's bins of ",
             taps / 2, " pixels are too large for an image of shape ", image.shape());
  op.RequireValidShape(table);

  auto tap_at = [&](const Index& at) -> Tap {
    const Expr bin = bin_size(at[0]);
    const Expr coordinate = end(at[0], 0) + Cast(real, at[2]) * bin +
                            (Cast(real, at[1] / 2) + 0.5) * bin / Cast(real, samples[{at[0]}]);
    const Expr clamped = Clamp(coordinate, 0, Cast(real, size - 1));
    const Expr low = Floor(clamped);
    const Expr is_low = Eq(at[1] % 2, 0);
    return {ClampedIndex(Select(is_low, low, low + 1), size),
            Select(is_low, 1 - (clamped - low), clamped - low),
            coordinate >= -1 && coordinate <= Cast(real, size)};
  };
  return {samples, taps,
          op.Generate(DType::kInt32, table, [&](const Index& at) { return tap_at(at).index; }),
          op.Generate(real, table, [&](const Index& at) {
            const Tap tap = tap_at(at);
            return Select(tap.counts, tap.weight, 0);
          })};
}

// Along one axis, the pixels of each [region, bin].
struct PooledAxis {
  Value first;
  Value count;
};

PooledAxis PoolAxis(Builder& op, Value image, Value boxes, const RegionOptions& regions, int axis) {
  const DType real = ComputeType(image.dtype());
  auto end = [&](Expr region, int which) {
    const Expr exact = BoxEnd(boxes, regions, region, axis, which);
    return Select(exact < 0, Ceil(exact - 0.5), Floor(exact + 0.5));
  };
  auto boundary = [&](Expr region, Expr bin, Expr (*round)(Expr)) {
    const Expr length = Max(end(region, 1) - end(region, 0) + 1, 1);
    const Expr offset = Cast(real, bin) * (length / Cast(real, regions.bins[axis]));
    return ClampedIndex(end(region, 0) + round(offset), image.dim(2 + axis) + 1);
  };
  const Shape table = {boxes.dim(0), regions.bins[axis]};
  const Value first = op.Generate(DType::kInt32, table,
                                  [&](const Index& at) { return boundary(at[0], at[1], Floor); });
  return {first, op.Generate(DType::kInt32, table, [&](const Index& at) {
            return boundary(at[0], at[1] + 1, Ceil) - first[at];
          })};
}

}  // namespace

Value RoiAlign(Builder& op, Value image, Value boxes, Value batches, const RegionOptions& regions,
               const RoiAlignOptions& options) {
  const Shape shape = CheckedResultShape(op, image, boxes, regions);
  Expect(options.samples >= 0 && options.samples <= INT32_MAX, "expected from 0 to ", INT32_MAX,
         " samples, got ", options.samples);
  batches = CheckedBatches(op, image, batches, shape[0]);
  image = WithAdjacentChannels(op, image);
  const AlignedAxis y = AlignAxis(op, image, boxes, regions, options, 0);
  const AlignedAxis x = AlignAxis(op, image, boxes, regions, options, 1);
  op.RequireValidShape(shape.Then({y.taps, x.taps}));
  const DType real = ComputeType(image.dtype());
  const Op combine = options.maximum ? Op::kMaximum : Op::kAdd;

  return GenerateByPixel(op, image.dtype(), shape, [&](const Index& at) {
    auto samples = [&](const AlignedAxis& axis) {
      return options.samples > 0 ? Expr(Dim(options.samples))
                                 : Cast(DType::kInt64, axis.samples[{at[0]}]);
    };
    const Expr total = Reduce(combine, Shape{y.taps, x.taps}, [&](const Index& tap) {
      const Index row = {at[0], tap[0], at[2]};
      const Index column = {at[0], tap[1], at[3]};
      const Expr pixel = image[{batches[{at[0]}], at[1], y.indices[row], x.indices[column]}];
      return If(tap[0] < 2 * samples(y) && tap[1] < 2 * samples(x),
                y.weights[row] * x.weights[column] * pixel, Identity(combine, real));
    });
    const Expr count = Cast(real, samples(y) * samples(x));
    return Select(count > 0, options.maximum ? total : total / count, 0);
  });
}

Value RoiMaxPool(Builder& op, Value image, Value boxes, Value batches,
                 const RegionOptions& regions) {
  const Shape shape = CheckedResultShape(op, image, boxes, regions);
  batches = CheckedBatches(op, image, batches, shape[0]);
  image = WithAdjacentChannels(op, image);
  const PooledAxis y = PoolAxis(op, image, boxes, regions, 0);
  const PooledAxis x = PoolAxis(op, image, boxes, regions, 1);
  const Shape largest_bin = {GreatestCount(op, y.count), GreatestCount(op, x.count)};

  return GenerateByPixel(op, image.dtype(), shape, [&](const Index& at) {
    auto row = [&](Value table) { return Cast(DType::kInt64, table[{at[0], at[2]}]); };
    auto column = [&](Value table) { return Cast(DType::kInt64, table[{at[0], at[3]}]); };
    const Expr greatest = Reduce(Op::kMaximum, largest_bin, [&](const Index& k) {
      return If(k[0] < row(y.count) && k[1] < column(x.count),
                image[{batches[{at[0]}], at[1], row(y.first) + k[0], column(x.first) + k[1]}],
                Lowest(ComputeType(image.dtype())));
    });
    return Select(row(y.count) > 0 && column(x.count) > 0, greatest, 0);
  });
}

}  // namespace limber
