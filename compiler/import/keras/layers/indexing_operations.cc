#include <algorithm>

#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/picking.h"
#include "compiler/ops/segments.h"
#include "compiler/ops/slicing.h"
#include "compiler/ops/view_writing.h"

// Operations that read or write at given positions.
namespace limber::keras_import {
namespace {

// Python's x[start:stop:step] on one axis. An absent bound is null.
Value SliceAxis(Builder& op, Value x, int axis, const Json& slice) {
  auto bound = [&](std::string_view key, int64_t fallback) {
    return slice[key].is_null() ? fallback : std::max(slice[key].integer(), -INT64_MAX);
  };
  const int64_t step = bound("step", 1);
  const int64_t start = bound("start", step > 0 ? 0 : -1);
  const Value y = Slice(op, x, AxisChoice(op, {axis}, x.rank()), {start},
                        {bound("stop", step > 0 ? INT64_MAX : -INT64_MAX)}, {step});
  if (step > 0 || start >= -1) return y;
  // Going backwards from before the first element takes nothing.
  return Narrow(op, y, axis, 0, Select(x.dim(axis) >= -start, y.dim(axis), 0));
}

Tensors GetItem(Builder& op, LayerCall& call) {
  Value x = call.input().value();
  const Json& key = call.literal(1, "key");
  if (key.IsA("__keras_tensor__")) return {Gather(op, x, call.tensor(1, "key").value(), 0)};

  const auto parts = key.is_list() ? absl::MakeConstSpan(key.list()) : absl::MakeConstSpan(&key, 1);
  auto takes_axis = [](const Json& part) { return !part.is_null() && !part.IsA("__ellipsis__"); };
  int axis = 0;
  for (const Json& part : parts) {
    if (part.is_null()) {
      x = Unsqueeze(op, x, {axis++});
    } else if (part.IsA("__ellipsis__")) {
      const int later = static_cast<int>(std::count_if(&part, parts.end(), takes_axis));
      axis = std::max(axis, x.rank() - later);
    } else if (part.IsA("__slice__")) {
      x = SliceAxis(op, x, axis++, part["config"]);
    } else {
      Expect(part.kind() == Json::Kind::kInteger,
             "only integers, slices, None and ... are supported as indices; use ops.take");
      x = Gather(op, x, Tensor::Constant(part).value(), axis);
    }
  }
  return {x};
}

Layer Take(LayerConfig& config) {
  return [axis = OptionalAxis(config)](Builder& op, LayerCall& call) {
    const Value x = axis.Prepare(op, Promote(op, {call.input()})[0]);
    return Tensors{Gather(op, x, call.tensor(1, "indices").value(), axis.number)};
  };
}

Layer TakeAlong(LayerConfig& config) {
  return [axis = OptionalAxis(config)](Builder& op, LayerCall& call) {
    const Value x = axis.Prepare(op, Promote(op, {call.input()})[0]);
    const Value indices = axis.Prepare(op, call.tensor(1, "indices").value());
    return Tensors{TakeAlongAxis(op, x, indices, axis.number)};
  };
}

// The argument `start_indices`: a tensor, or a list of numbers and scalar tensors.
Shape ReadStarts(Builder& op, LayerCall& call, Value x) {
  Shape starts;
  for (const Tensor& part : call.tensors(1, "start_indices")) {
    starts = starts.Then(op.SizesOf(As(op, part.value(), DType::kInt64)));
  }
  Expect(starts.rank() == x.rank(), "expected a start for each axis of ", x.type(), ", got ",
         starts.rank());
  return starts;
}

// Keras's backends do not agree on a block that is not within the tensor.
void RequireBlock(Builder& op, Value x, const Shape& starts, const Shape& sizes) {
  Expect(sizes.rank() == x.rank(), "expected a block of rank ", x.rank(), ", got ", sizes);
  for (int axis = 0; axis < x.rank(); ++axis) {
    op.Require(starts[axis] >= 0 && sizes[axis] >= 0 && starts[axis] <= x.dim(axis) - sizes[axis],
               "a block of ", sizes, " at ", starts, " is not within ", x.shape());
  }
}

Value BlockOf(Builder& op, Value x, const Shape& starts, const Shape& sizes) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    x = Narrow(op, x, axis, starts[axis], Max(sizes[axis], 0));
  }
  return x;
}

Layer SliceOperation(LayerConfig& config) {
  return [given = ToShape(config.Sizes("shape"))](Builder& op, LayerCall& call) {
    const Value x = call.input().value();
    const Shape starts = ReadStarts(op, call, x);
    Shape sizes = given;
    for (int axis = 0; axis < sizes.rank(); ++axis) {
      if (sizes[axis] == LayerConfig::kAny) sizes[axis] = x.dim(axis) - starts[axis];
    }
    RequireBlock(op, x, starts, sizes);
    return Tensors{BlockOf(op, x, starts, sizes)};
  };
}

Tensors SliceUpdate(Builder& op, LayerCall& call) {
  const Value x = Promote(op, {call.input()})[0];
  const Shape starts = ReadStarts(op, call, x);
  const Value updates = As(op, call.tensor(2, "updates").value(), x.dtype());
  RequireBlock(op, x, starts, updates.shape());
  auto block = [&](Value whole) { return BlockOf(op, whole, starts, updates.shape()); };
  return {WriteThrough(op, x, block, updates)};
}

Layer Scatter(LayerConfig& config) {
  return [shape = ToShape(config.Ints("shape"))](Builder& op, LayerCall& call) {
    const Value terms = Promote(op, {call.tensor(1, "values")})[0];
    return Tensors{ScatterNd(op, Full(op, terms.dtype(), ValidShape(op, shape), 0),
                             call.tensor(0, "indices").value(), terms, Op::kAdd)};
  };
}

Layer ScatterUpdate(LayerConfig& config) {
  const std::string_view reduction =
      config.OneOf("reduction", {"none", "add", "mul", "max", "min"});
  std::optional<Op> combine;
  if (reduction == "add") combine = Op::kAdd;
  if (reduction == "mul") combine = Op::kMultiply;
  if (reduction == "max") combine = Op::kMaximum;
  if (reduction == "min") combine = Op::kMinimum;
  return [=](Builder& op, LayerCall& call) {
    const Value x = Promote(op, {call.input()})[0];
    const Value updates = As(op, call.tensor(2, "updates").value(), x.dtype());
    return Tensors{ScatterNd(op, x, call.tensor(1, "indices").value(), updates, combine)};
  };
}

template <Op kCombine>
Layer Segments(LayerConfig& config) {
  config.Ignore({"sorted"});
  return [given = config.Positive("num_segments", 0)](Builder& op, LayerCall& call) {
    const Value x = Promote(op, {call.tensor(0, "data")})[0];
    const Value ids = As(op, call.tensor(1, "segment_ids").value(), DType::kInt64);
    RequireShape(op, "segment_ids", ids, {x.dim(0)});
    const Expr last = Reduce(Op::kMaximum, ids.count(), [&](Expr i) { return ids[{i}]; });
    const Dim count = given > 0 ? given : op.SizeOf(Clamp(last, -1, INT32_MAX) + 1, {0, INT64_MAX});
    return Tensors{CombineSegments(op, x, Unsqueeze(op, ids, AxisRange(1, x.rank())), 0, count,
                                   kCombine, Identity(kCombine, ComputeType(x.dtype())))};
  };
}

Layer UnravelIndex(LayerConfig& config) {
  return [sizes = ToShape(config.Ints("shape"))](Builder& op, LayerCall& call) {
    const Value positions = call.input().value();
    const Shape shape = ValidShape(op, sizes);
    Tensors coordinates;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      coordinates.emplace_back(Map(op, positions, [&](Expr given) {
        const Expr position = Cast(DType::kInt64, given);
        return If(position >= 0 && position < Product(shape), Unflatten(position, shape)[axis],
                  op.Fault(DType::kInt64, "index ", position, " is out of range for ",
                           Product(shape), " elements"));
      }));
    }
    return coordinates;
  };
}

}  // namespace

LayerKinds IndexingOperations() {
  return {
      {"ops.GetItem", WithoutSettings(GetItem)},
      {"ops.Scatter", Scatter},
      {"ops.ScatterUpdate", ScatterUpdate},
      {"ops.SegmentMax", Segments<Op::kMaximum>},
      {"ops.SegmentMin", Segments<Op::kMinimum>},
      {"ops.SegmentProd", Segments<Op::kMultiply>},
      {"ops.SegmentSum", Segments<Op::kAdd>},
      {"ops.Slice", SliceOperation},
      {"ops.SliceUpdate", WithoutSettings(SliceUpdate)},
      {"ops.Take", Take},
      {"ops.TakeAlongAxis", TakeAlong},
      {"ops.UnravelIndex", UnravelIndex},
  };
}

}  // namespace limber::keras_import
