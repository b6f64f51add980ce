#include "compiler/ops/movement.h"

#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/padding.h"
#include "compiler/ops/rearranging.h"
#include "compiler/ops/scan.h"
#include "compiler/ops/searching.h"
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

Value WithRank(Builder& op, Value x, int rank) {
  return Unsqueeze(op, x, AxisRange(0, std::max(rank - x.rank(), 0)));
}

// hstack and vstack. Lists are joined along their only axis.
Adapter Stacking(int least_rank, int axis) {
  return [=](Builder& op, AtenNode& node) {
    Values tensors = Converted(op, node);
    for (Value& tensor : tensors) tensor = WithRank(op, tensor, least_rank);
    return Concat(op, tensors, std::min(axis, tensors[0].rank() - 1));
  };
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

Outputs AdaptRoll(Builder& op, AtenNode& node) {
  const Shape shifts = node.Sizes(op, "shifts");
  Axes axes = node.Ints("dims");
  Value x = axes.empty() ? Reshape(op, node.self(), {node.self().count()}) : node.self();
  if (axes.empty()) axes = {0};
  for (int i = 0; i < axes.rank(); ++i) {
    const int64_t axis = axes[i];
    x = op.Generate(x.dtype(), x.shape(), [&](const Index& at) {
      return x[at.With(axis, FloorModulo(at[axis] - shifts[i], x.dim(axis)))];
    });
  }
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

Outputs AdaptMeshGrid(Builder& op, AtenNode& node) {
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

Adapter Triangular(bool upper) {
  return [=](Builder& op, AtenNode& node) {
    return Triangle(op, node.self(), node.Size(op, "diagonal", 0), upper);
  };
}

const AtenFamily kFamily(
    "Movement",
    {
        {"broadcast_tensors", AdaptBroadcastTensors},
        {"cat concat concatenate", AdaptConcat},
        {"channel_shuffle", AdaptChannelShuffle},
        {"constant_pad_nd pad", AdaptPad},
        {"flip", AdaptFlip},
        {"hstack", Stacking(1, 1)},
        {"meshgrid", AdaptMeshGrid},
        {"pixel_shuffle", Shuffling(DepthToSpace, "upscale_factor")},
        {"pixel_unshuffle", Shuffling(SpaceToDepth, "downscale_factor")},
        {"reflection_pad1d reflection_pad2d reflection_pad3d", Padding(PadMode::kReflect)},
        {"repeat tile", AdaptRepeat},
        {"repeat_interleave", AdaptRepeatInterleave},
        {"replication_pad1d replication_pad2d replication_pad3d", Padding(PadMode::kEdge)},
        {"roll", AdaptRoll},
        {"stack", AdaptStack},
        {"tril", Triangular(/*upper=*/false)},
        {"triu", Triangular(/*upper=*/true)},
        {"vstack", Stacking(2, 0)},
    });

}  // namespace
}  // namespace limber::torch_import
