#include <algorithm>

#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/slicing.h"

// Operations that make one tensor of several, or several of one.
namespace limber::keras_import {
namespace {

constexpr int64_t kMaxParts = 1 << 16;

Layer Concatenate(LayerConfig& config) {
  const bool flattens = !config.Has("axis");
  return [=, axis = config.Int("axis", 0)](Builder& op, LayerCall& call) {
    Tensors given = call.inputs();
    // ops.append passes its two apart.
    if (const Tensor second = call.tensor(1, "x2"); second.value()) given.push_back(second);
    Values parts = Promote(op, given);
    for (Value& part : parts) part = flattens ? Flattened(op, part) : part;
    return Tensors{Concat(op, parts, axis)};
  };
}

Layer Stack(LayerConfig& config) {
  return [axis = config.Int("axis")](Builder& op, LayerCall& call) {
    Values parts = Promote(op, call.inputs());
    for (Value& part : parts) part = Unsqueeze(op, part, {axis});
    return Tensors{Concat(op, parts, axis)};
  };
}

// Joins along `axis`, or the last if there are fewer. A part of rank r first gains new_axes[r].
Layer StackAlong(int axis, const std::vector<Axes>& new_axes) {
  return [=](Builder& op, LayerCall& call) {
    Values parts = Promote(op, call.inputs());
    for (Value& part : parts) {
      if (part.rank() < std::ssize(new_axes)) part = Unsqueeze(op, part, new_axes[part.rank()]);
    }
    return Tensors{Concat(op, parts, std::min(axis, parts[0].rank() - 1))};
  };
}

Tensors SplitAt(Builder& op, Value x, int64_t axis, const Axes& positions) {
  const AxisChoice choice(op, {axis}, x.rank());
  Tensors parts;
  int64_t start = 0;
  for (int64_t end : positions.Then({INT64_MAX})) {
    parts.emplace_back(Slice(op, x, choice, {std::exchange(start, end)}, {end}, {1}));
  }
  return parts;
}

enum class Parts : uint8_t { kEqual, kFirstOnesLonger };

// The setting `indices_or_sections`.
Layer Splitting(LayerConfig& config, Parts parts, const std::function<int64_t(Value)>& axis_of) {
  const bool has_count = !config.Get("indices_or_sections").is_list();
  const int64_t count = has_count ? config.Positive("indices_or_sections") : 0;
  Expect(count <= kMaxParts, "expected at most ", kMaxParts, " parts, got ", count);
  return [=, positions = config.Ints("indices_or_sections")](Builder& op, LayerCall& call) {
    const Value x = call.input().value();
    const int64_t axis = axis_of(x);
    if (!has_count) return SplitAt(op, x, axis, positions);
    Shape sizes;
    for (int64_t i = 0; i < count; ++i) {
      sizes.push_back((x.dim(axis) + (parts == Parts::kEqual ? 0 : count - 1 - i)) / count);
    }
    const Values results = Split(op, x, axis, sizes);
    return Tensors(results.begin(), results.end());
  };
}

template <Parts kParts>
Layer SplitOperation(LayerConfig& config) {
  return Splitting(config, kParts, [axis = config.Int("axis")](Value) { return axis; });
}

// Along that axis, or the last if there are fewer.
template <int kAxis>
Layer SplitAlong(LayerConfig& config) {
  return Splitting(config, Parts::kEqual, [](Value x) { return std::min(kAxis, x.rank() - 1); });
}

Layer UnstackOperation(LayerConfig& config) {
  return [given = config.Int("num", -1), axis = config.Int("axis")](Builder& op, LayerCall& call) {
    const Value x = call.input().value();
    const int64_t count = given >= 0 ? given : x.dim(axis).constant().value_or(-1);
    Expect(count >= 0 && count <= kMaxParts, "expected a fixed number of at most ", kMaxParts,
           " parts, got ", x.dim(axis));
    op.Require(Eq(x.dim(axis), count), "expected ", count, " on axis ", axis, ", got ", x.shape());
    Tensors parts;
    for (int64_t i = 0; i < count; ++i) parts.emplace_back(SliceAt(op, x, axis, i));
    return parts;
  };
}

Layer Meshgrid(LayerConfig& config) {
  const bool swaps_first_two = config.OneOf("indexing", {"xy", "ij"}) == "xy";
  return [=](Builder& op, LayerCall& call) {
    Values lists;
    Shape shape;
    for (const Tensor& given : call.all_positional()) {
      lists.push_back(Flattened(op, Promote(op, {given})[0]));
      shape.push_back(lists.back().count());
    }
    Axes axes = AxisRange(0, shape.rank());
    if (swaps_first_two) std::swap(axes[0], axes[1]);
    Tensors grids;
    for (int i = 0; i < axes.rank(); ++i) {
      grids.emplace_back(op.Generate(lists[i].dtype(), shape.Pick(axes),
                                     [&](const Index& at) { return lists[i][{at[axes[i]]}]; }));
    }
    return grids;
  };
}

}  // namespace

LayerKinds JoiningOperations() {
  return {
      {"ops.Append", Concatenate},
      {"ops.ArraySplit", SplitOperation<Parts::kFirstOnesLonger>},
      {"ops.ColumnStack", WithoutSettings(StackAlong(1, {{0, 1}, {1}}))},
      {"ops.Concatenate", Concatenate},
      {"ops.Dsplit", SplitAlong<2>},
      {"ops.Dstack", WithoutSettings(StackAlong(2, {{0, 1, 2}, {0, 2}, {2}}))},
      {"ops.Hsplit", SplitAlong<1>},
      {"ops.Hstack", WithoutSettings(StackAlong(1, {Axes{0}}))},
      {"ops.Meshgrid", Meshgrid},
      {"ops.Split", SplitOperation<Parts::kEqual>},
      {"ops.Stack", Stack},
      {"ops.Unstack", UnstackOperation},
      {"ops.Vsplit", SplitAlong<0>},
      {"ops.Vstack", WithoutSettings(StackAlong(0, {{0, 1}, {0}}))},
  };
}

}  // namespace limber::keras_import
