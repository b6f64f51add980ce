#include "compiler/ops/rearranging.h"

#include "compiler/ops/creation.h"

namespace limber {
namespace {

void ExpectBlocks(Value x, int64_t block) {
  Expect(x.rank() == 4, "expected a tensor of rank 4, got ", x.type());
  Expect(block > 0 && block <= INT32_MAX, "expected a positive block size, got ", block);
}

}  // namespace

Value Tile(Builder& op, Value x, const Shape& repeats) {
  Expect(repeats.rank() == x.rank(), "expected a count of repeats for each axis of ", x.type(),
         ", got ", repeats.rank());
  Shape shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    op.Require(
        repeats[axis] >= 0 && MultiplySaturating(shape[axis], repeats[axis]) < Range::kHighest,
        "cannot repeat ", x.shape(), " by ", repeats);
    shape[axis] *= Max(repeats[axis], 0);
  }
  // An empty axis empties the result, so the modulo never meets a zero.
  return op.Generate(x.dtype(), ValidShape(op, shape), [&](Index at) {
    for (int axis = 0; axis < x.rank(); ++axis) at[axis] = FloorModulo(at[axis], x.dim(axis));
    return x[at];
  });
}

Value ReversePrefixes(Builder& op, Value x, Value lengths, int64_t batch_axis, int64_t time_axis) {
  NormalizeAxes({batch_axis, time_axis}, x.rank());
  Expect(lengths.rank() == 1 && IsInteger(lengths.dtype()),
         "expected integer lengths of rank 1, got ", lengths.type());
  op.Require(Eq(lengths.dim(0), x.dim(batch_axis)), "expected a length for each of ",
             x.dim(batch_axis), " batch entries, got ", lengths.dim(0));
  const Dim steps = x.dim(time_axis);
  return op.Generate(x.dtype(), x.shape(), [&](const Index& at) {
    const Expr given = Cast(DType::kInt64, lengths[{at[batch_axis]}]);
    const Expr length =
        If(given >= 0 && given <= Expr(steps), given,
           op.Fault(DType::kInt64, "expected a length from 0 to ", steps, ", got ", given));
    const Expr time = at[time_axis];
    return x[at.With(time_axis, Select(time < length, length - 1 - time, time))];
  });
}

Value DepthToSpace(Builder& op, Value x, int64_t block, BlockOrder order) {
  ExpectBlocks(x, block);
  const int64_t area = block * block;
  op.Require(Eq(x.dim(1) % area, 0), "expected a multiple of ", area, " channels, got ", x.shape());
  const Dim channels = x.dim(1) / area;
  const Shape shape = {x.dim(0), channels, x.dim(2) * block, x.dim(3) * block};
  return op.Generate(x.dtype(), shape, [&](const Index& at) {
    const Expr pixel = at[2] % block * block + at[3] % block;
    const Expr channel =
        order == BlockOrder::kBlockMajor ? pixel * channels + at[1] : at[1] * area + pixel;
    return x[{at[0], channel, at[2] / block, at[3] / block}];
  });
}

Value SpaceToDepth(Builder& op, Value x, int64_t block, BlockOrder order) {
  ExpectBlocks(x, block);
  const int64_t area = block * block;
  op.Require(Eq(x.dim(2) % block, 0) && Eq(x.dim(3) % block, 0),
             "expected a height and a width that are multiples of ", block, ", got ", x.shape());
  const Shape shape = {x.dim(0), x.dim(1) * area, x.dim(2) / block, x.dim(3) / block};
  return op.Generate(x.dtype(), shape, [&](const Index& at) {
    const bool block_major = order == BlockOrder::kBlockMajor;
    const Expr pixel = block_major ? at[1] / x.dim(1) : at[1] % area;
    const Expr channel = block_major ? at[1] % x.dim(1) : at[1] / area;
    return x[{at[0], channel, at[2] * block + pixel / block, at[3] * block + pixel % block}];
  });
}

}  // namespace limber
