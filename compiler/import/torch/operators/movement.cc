#include "compiler/ops/movement.h"

#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/padding.h"
#include "compiler/ops/rearranging.h"
#include "compiler/ops/scan.h"
#include "compiler/ops/searching.h"
#include "compiler/ops/shifting.h"
#include "compiler/ops/slicing.h"

namespace limber::torch_import {
namespace {

Values Converted(Builder& op, AtenNode& node) {
  Values tensors = node.Tensors("tensors");
  for (Value& tensor : tensors) tensor = Convert(op, tensor, node.dtype());
  Expect(!tensors.empty(), "expected at least one tensor");
  return tensors;
}

Outputs AdaptConcat(Builder& op, AtenNode& node) {
  const int64_t axis = node.Int("dim", 0);
  Values tensors = Converted(op, node);
  // An empty list joins tensors of any rank.
  const Value first = tensors[0];
  std::erase_if(tensors, [](Value x) { return x.shape() == Shape{0}; });
  return tensors.empty() ? first : Concat(op, tensors, axis);
}

Outputs AdaptStack(Builder& op, AtenNode& node) {
  const int64_t axis = node.Int("dim", 0);
  Values tensors = Converted(op, node);
  for (Value& tensor : tensors) tensor = Unsqueeze(op, tensor, {axis});
  return Concat(op, tensors, axis);
}

// hstack, vstack and dstack. Lists are joined along their only axis.
Adapter Stacking(int least_rank, int axis) {
  return [=](Builder& op, AtenNode& node) {
    Values tensors = Converted(op, node);
    for (Value& tensor : tensors) tensor = AtLeast(op, tensor, least_rank);
    return Concat(op, tensors, std::min(axis, tensors[0].rank() - 1));
  };
}

Outputs AdaptColumnStack(Builder& op, AtenNode& node) {
  Values tensors = Converted(op, node);
  for (Value& tensor : tensors) {
    if (tensor.rank() < 2) tensor = Reshape(op, tensor, {tensor.count(), 1});
  }
  return Concat(op, tensors, 1);
}

Outputs AdaptBlockDiagonal(Builder& op, AtenNode& node) {
  Values blocks = Converted(op, node);
  Dim width = 0;
  for (Value& block : blocks) {
    block = WithRank(op, block, 2);
    width += block.dim(1);
  }
  Dim left = 0;
  for (Value& block : blocks) {
    const Dim end = left + block.dim(1);
    block = Pad(op, block, {0, left}, {0, width - end});
    left = end;
  }
  return Concat(op, blocks, 0);
}

Outputs AdaptPadSequence(Builder& op, AtenNode& node) {
  const int64_t batch_axis = node.Flag("batch_first") ? 0 : 1;
  const bool pads_in_front = node.Choice("padding_side", {"right", "left"}) == 1;
  const Expr fill = Cast(node.dtype(), node.Number("padding_value", 0));
  Values sequences = node.Tensors("sequences");
  Dim longest = 0;
  for (Value sequence : sequences) longest = Max(longest, sequence.dim(0));
  for (Value& sequence : sequences) {
    const Shape none(sequence.rank(), 0);
    const Shape lacking = none.With(0, longest - sequence.dim(0));
    const Value padded =
        Pad(op, Convert(op, sequence, node.dtype()), pads_in_front ? lacking : none,
            pads_in_front ? none : lacking, PadMode::kConstant, fill);
    sequence = Unsqueeze(op, padded, {batch_axis});
  }
  return Concat(op, sequences, batch_axis);
}

Outputs AdaptRepeat(Builder& op, AtenNode& node) {
  const Shape repeats = node.Sizes(op, node.Has("dims") ? "dims" : "repeats");
  const Value x = WithRank(op, node.self(), repeats.rank());
  return Tile(op, x, Shape(x.rank() - repeats.rank(), 1).Then(repeats));
}

// Each position of `counts`, as many times as it says.
Value RepeatedPositions(Builder& op, AtenNode& node, Value counts) {
  const Value checked = Map(
      op, counts,
      [&](Expr count) {
        count = Cast(DType::kInt64, count);
        return If(count >= 0, count, op.Fault(DType::kInt64, "cannot repeat ", count, " times"));
      },
      DType::kInt64);
  const Value ends = Accumulate(op, checked, 0, Op::kAdd);
  const Dim length = ends.dim(0);
  Dim total = op.SizeOf(If(length > 0, ends[{length - 1}], 0));
  if (node.Has("output_size")) {
    op.Require(Eq(total, node.Size(op, "output_size")), "expected repeats that add up to ",
               node.Size(op, "output_size"), ", got ", total);
    total = node.Size(op, "output_size");
  }
  return SearchSorted(op, ends, Arange(op, Dim(0), total, Dim(1)), /*after_equals=*/true);
}

Outputs AdaptRepeatInterleave(Builder& op, AtenNode& node) {
  if (!node.Has("self")) return Convert(op, RepeatedPositions(op, node, node.self()), node.dtype());
  const Value x = node.Has("dim") ? node.self() : Reshape(op, node.self(), {node.self().count()});
  const int64_t axis = node.Int("dim", 0);
  if (const Value counts = node.Get("repeats").tensor) {
    return Gather(op, x, RepeatedPositions(op, node, BroadcastTo(op, counts, {x.dim(axis)})), axis);
  }
  node.Ignore({"output_size"});
  const Dim times = ValidShape(op, {node.Size(op, "repeats")})[0];
  return op.Generate(x.dtype(), ValidShape(op, x.shape().With(axis, x.dim(axis) * times)),
                     [&](const Index& at) { return x[at.With(axis, at[axis] / times)]; });
}

Outputs AdaptFlip(Builder& op, AtenNode& node) {
  Value x = WithAnAxis(op, node.self());
  for (int64_t axis : node.Ints("dims")) x = Flip(op, x, axis);
  return x;
}

Adapter Flipping(int64_t axis) {
  return [=](Builder& op, AtenNode& node) { return Flip(op, node.self(), axis); };
}

Outputs AdaptQuarterTurns(Builder& op, AtenNode& node) {
  const Axes plane = node.Has("dims") ? node.Ints("dims") : Axes{0, 1};
  const int64_t turns = node.Int("k", 1) & 3;
  Value x = node.self();
  if (turns == 1 || turns == 2) x = Flip(op, x, plane[1]);
  if (turns == 2 || turns == 3) x = Flip(op, x, plane[0]);
  return turns % 2 == 0 ? x : Swap(op, x, plane[0], plane[1]);
}

// Moves frequency 0 to the middle, or with a `direction` of -1 back.
Adapter Centering(int direction) {
  return [=](Builder& op, AtenNode& node) {
    Value x = node.self();
    for (int64_t axis : node.Has("dim") ? node.Ints("dim") : AxisRange(0, x.rank())) {
      x = Roll(op, x, axis, x.dim(axis) / 2 * direction);
    }
    return x;
  };
}

Outputs AdaptRoll(Builder& op, AtenNode& node) {
  const Shape shifts = node.Sizes(op, "shifts");
  Axes axes = node.Ints("dims");
  Value x = axes.empty() ? Reshape(op, node.self(), {node.self().count()}) : node.self();
  if (axes.empty()) axes = {0};
  for (int i = 0; i < axes.rank(); ++i) x = Roll(op, x, axes[i], shifts[i]);
  return Reshape(op, x, node.self().shape());
}

// The amounts come in pairs, from the last axis backwards.
Value PadBy(Builder& op, AtenNode& node, PadMode mode) {
  const Value x = node.self();
  const Shape amounts = node.Sizes(op, node.Has("pad") ? "pad" : "padding");
  Shape before(x.rank(), 0);
  Shape after = before;
  for (int i = 0; i < amounts.rank(); i += 2) {
    const int axis = -1 - i / 2;
    before[axis] = amounts[i];
    after[axis] = amounts[i + 1];
    if (mode != PadMode::kReflect) continue;
    op.Require(Max(before[axis], after[axis]) < x.dim(axis), "cannot reflect ", x.shape(), " by ",
               amounts);
  }
  const Expr fill = Cast(x.dtype(), node.Number("value", 0));
  const bool crops =
      !std::ranges::all_of(amounts, [](Dim amount) { return (amount >= 0).proved(); });
  if (mode == PadMode::kConstant || mode == PadMode::kWrap || !crops)
    return Pad(op, x, before, after, mode, fill);
  // Elements that are cropped at one end can still be copied to the other.
  auto clamped = [](Shape sizes, bool adding) {
    for (Dim& size : sizes) size = adding ? Max(size, 0) : Min(size, 0);
    return sizes;
  };
  const Value padded = Pad(op, x, clamped(before, true), clamped(after, true), mode, fill);
  return Pad(op, padded, clamped(before, false), clamped(after, false), PadMode::kConstant, fill);
}

Adapter Padding(PadMode mode) {
  return [=](Builder& op, AtenNode& node) { return PadBy(op, node, mode); };
}

Outputs AdaptPad(Builder& op, AtenNode& node) {
  const int mode = node.Choice("mode", {"constant", "reflect", "replicate", "circular"});
  return PadBy(op, node, static_cast<PadMode>(mode));
}

Adapter Shuffling(Value (*define)(Builder&, Value, int64_t, BlockOrder), std::string_view factor) {
  return [=](Builder& op, AtenNode& node) {
    const Value x = node.self();
    const Shape batch = x.shape().Before(-3);
    const Value images = Reshape(op, x, x.shape().From(-3).Inserting(0, Product(batch)));
    const Value moved = define(op, images, node.Int(factor), BlockOrder::kChannelMajor);
    return Reshape(op, moved, batch.Then(moved.shape().From(1)));
  };
}

Outputs AdaptChannelShuffle(Builder& op, AtenNode& node) {
  const Value x = node.self();
  const Dim groups = Max(node.Size(op, "groups"), 1);
  const Value grouped = Reshape(op, x, x.shape().With(1, x.dim(1) / groups).Inserting(1, groups));
  return Reshape(op, MoveAxis(op, grouped, 1, 2), x.shape());
}

Outputs AdaptBroadcastTensors(Builder& op, AtenNode& node) {
  Values tensors = node.Tensors("tensors");
  Shape shape;
  for (Value tensor : tensors) shape = BroadcastShapes(op, shape, tensor.shape());
  for (Value& tensor : tensors) tensor = BroadcastTo(op, tensor, shape);
  return tensors;
}

Values MeshGrid(Builder& op, AtenNode& node) {
  Values lists = node.Tensors("tensors");
  Axes places = AxisRange(0, std::ssize(lists));
  if (node.Choice("indexing", {"ij", "xy"}) == 1 && places.rank() > 1)
    std::swap(places[0], places[1]);
  Shape shape;
  for (int64_t place : places) shape.push_back(lists[place].count());
  for (int i = 0; i < places.rank(); ++i) {
    const Value list = Reshape(op, lists[i], {lists[i].count()});
    lists[i] =
        op.Generate(list.dtype(), shape, [&](const Index& at) { return list[{at[places[i]]}]; });
  }
  return lists;
}

Outputs AdaptCartesianProduct(Builder& op, AtenNode& node) {
  Values columns = MeshGrid(op, node);
  if (columns.size() == 1) return columns;
  for (Value& column : columns) column = Reshape(op, column, {column.count(), 1});
  return Concat(op, columns, 1);
}

Adapter Triangular(bool upper) {
  return [=](Builder& op, AtenNode& node) {
    return Triangle(op, node.self(), node.Size(op, "diagonal", 0), upper);
  };
}

const AtenFamily kFamily(
    "Movement",
    {
        {"block_diag", AdaptBlockDiagonal},
        {"broadcast_tensors", AdaptBroadcastTensors},
        {"cartesian_prod", AdaptCartesianProduct},
        {"cat concat concatenate", AdaptConcat},
        {"channel_shuffle native_channel_shuffle", AdaptChannelShuffle},
        {"column_stack", AdaptColumnStack},
        {"constant_pad_nd pad", AdaptPad},
        {"dstack", Stacking(3, 2)},
        {"fft_fftshift", Centering(1)},
        {"fft_ifftshift", Centering(-1)},
        {"flip", AdaptFlip},
        {"fliplr", Flipping(1)},
        {"flipud", Flipping(0)},
        {"hstack", Stacking(1, 1)},
        {"meshgrid", MeshGrid},
        {"pad_sequence", AdaptPadSequence},
        {"pixel_shuffle", Shuffling(DepthToSpace, "upscale_factor")},
        {"pixel_unshuffle", Shuffling(SpaceToDepth, "downscale_factor")},
        {"reflection_pad1d reflection_pad2d reflection_pad3d", Padding(PadMode::kReflect)},
        {"repeat tile", AdaptRepeat},
        {"repeat_interleave", AdaptRepeatInterleave},
        {"replication_pad1d replication_pad2d replication_pad3d", Padding(PadMode::kEdge)},
        {"roll", AdaptRoll},
        {"rot90", AdaptQuarterTurns},
        {"stack", AdaptStack},
        {"tril", Triangular(/*upper=*/false)},
        {"triu", Triangular(/*upper=*/true)},
        {"vstack row_stack", Stacking(2, 0)},
    });

}  // namespace
}  // namespace limber::torch_import
