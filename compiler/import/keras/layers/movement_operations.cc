#include <algorithm>

#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/padding.h"
#include "compiler/ops/rearranging.h"
#include "compiler/ops/reshaping.h"
#include "compiler/ops/slicing.h"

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

Layer Concatenate(LayerConfig& config) {
  return [axis = config.Int("axis")](Builder& op, LayerCall& call) {
    return Tensors{Concat(op, Promote(op, call.inputs()), axis)};
  };
}

Layer Stack(LayerConfig& config) {
  return [axis = config.Int("axis")](Builder& op, LayerCall& call) {
    Values parts = Promote(op, call.inputs());
    for (Value& part : parts) part = Unsqueeze(op, part, {axis});
    return Tensors{Concat(op, parts, axis)};
  };
}

Layer SplitOperation(LayerConfig& config) {
  constexpr int64_t kMaxParts = 1 << 16;
  const bool is_even = !config.Get("indices_or_sections").is_list();
  const int64_t count = is_even ? config.Positive("indices_or_sections") : 0;
  Expect(count <= kMaxParts, "expected at most ", kMaxParts, " parts, got ", count);
  const Axes ends = config.Ints("indices_or_sections").Then({INT64_MAX});
  return [=, axis = config.Int("axis")](Builder& op, LayerCall& call) {
    const Value x = call.input().value();
    if (is_even) {
      const Values parts = Split(op, x, axis, Shape(count, x.dim(axis) / count));
      return Tensors(parts.begin(), parts.end());
    }
    const AxisChoice choice(op, {axis}, x.rank());
    Tensors parts;
    int64_t start = 0;
    for (int64_t end : ends) {
      parts.emplace_back(Slice(op, x, choice, {std::exchange(start, end)}, {end}, {1}));
    }
    return parts;
  };
}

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

Layer Swapaxes(LayerConfig& config) {
  return DroppingMask([a = config.Int("axis1"), b = config.Int("axis2")](Builder& op, Value x) {
    Axes order = AxisRange(0, x.rank());
    std::swap(order[a], order[b]);
    return Transpose(op, x, order);
  });
}

Layer Moveaxis(LayerConfig& config) {
  const int64_t from = config.Tuple("source", 1, -kMaxRank)[0];
  const int64_t to = config.Tuple("destination", 1, -kMaxRank)[0];
  return DroppingMask([=](Builder& op, Value x) { return MoveAxis(op, x, from, to); });
}

Layer FlipOperation(LayerConfig& config) {
  const bool flips_all = !config.Has("axis");
  return DroppingMask([=, axes = config.Ints("axis")](Builder& op, Value x) {
    for (int64_t axis : flips_all ? AxisRange(0, x.rank()) : axes) x = Flip(op, x, axis);
    return x;
  });
}

Layer Repeat(LayerConfig& config) {
  const int64_t count = config.Tuple("repeats", 1)[0];
  const bool flattens = !config.Has("axis");
  return DroppingMask([=, axis = config.Int("axis", 0)](Builder& op, Value x) {
    return RepeatEach(op, flattens ? Reshape(op, x, {x.count()}) : x, axis, count);
  });
}

Layer TileOperation(LayerConfig& config) {
  return DroppingMask([repeats = ToShape(config.Ints("repeats"))](Builder& op, Value x) {
    const int rank = std::max(x.rank(), repeats.rank());
    return Tile(op, Unsqueeze(op, x, AxisRange(0, rank - x.rank())),
                Shape(rank - repeats.rank(), 1).Then(repeats));
  });
}

Layer PadOperation(LayerConfig& config) {
  const Axes widths = config.Ints("pad_width");
  const bool reflects = config.OneOf("mode", {"constant", "reflect"}) == "reflect";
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
    const Expr element = fill ? SoleElement(op, fill, "constant_values") : Expr(0);
    return Tensors{Pad(op, x, before, after, reflects ? PadMode::kReflect : PadMode::kConstant,
                       Cast(x.dtype(), element))};
  };
}

Layer Take(LayerConfig& config) {
  const bool flattens = !config.Has("axis");
  return [=, axis = config.Int("axis", 0)](Builder& op, LayerCall& call) {
    const Value x = Promote(op, {call.input()})[0];
    const Value indices = call.tensor(1, "indices").value();
    return Tensors{Gather(op, flattens ? Reshape(op, x, {x.count()}) : x, indices, axis)};
  };
}

Layer OneHotOperation(LayerConfig& config) {
  Expect(!config.Bool("sparse", false), "sparse results are not supported; use sparse=False");
  const int64_t classes = config.Positive("num_classes");
  const DType dtype = ReadResultType(config).value_or(DType::kFloat32);
  return DroppingMask([=, axis = config.Int("axis", -1)](Builder& op, Value x) {
    return OneHot(op, x, classes, axis, Cast(dtype, 0), Cast(dtype, 1), /*wrap_negative=*/false);
  });
}

}  // namespace

LayerKinds MovementOperations() {
  return {
      {"ops.Concatenate", Concatenate},
      {"ops.ExpandDims", ExpandDims},
      {"ops.Flip", FlipOperation},
      {"ops.GetItem", [](LayerConfig&) { return Layer(GetItem); }},
      {"ops.Moveaxis", Moveaxis},
      {"ops.OneHot", OneHotOperation},
      {"ops.Pad", PadOperation},
      {"ops.Repeat", Repeat},
      {"ops.Reshape", ReshapeOperation},
      {"ops.Split", SplitOperation},
      {"ops.Squeeze", SqueezeOperation},
      {"ops.Stack", Stack},
      {"ops.Swapaxes", Swapaxes},
      {"ops.Take", Take},
      {"ops.Tile", TileOperation},
      {"ops.Transpose", TransposeOperation},
  };
}

}  // namespace limber::keras_import
