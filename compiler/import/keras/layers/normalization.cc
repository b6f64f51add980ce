#include "compiler/ops/normalization.h"

#include <algorithm>

#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"

namespace limber::keras_import {
namespace {

constexpr int64_t kAny = LayerConfig::kAny;

// These variables keep their own type under a mixed policy.
struct ScaleAndBias {
  explicit ScaleAndBias(LayerConfig& config)
      : scale(config.Bool("scale", true) ? config.Variable() : Value()),
        bias(config.Bool("center", true) ? config.Variable() : Value()) {}

  Value scale;
  Value bias;
};

Value WithChannelsFirst(Builder& op, Value x, int64_t axis,
                        absl::FunctionRef<Value(Value)> transform) {
  return MoveAxis(op, transform(MoveAxis(op, x, axis, 1)), 1, axis);
}

// In the order that the variables have them.
Axes SortedAxes(const Axes& axes, Value x) {
  Axes sorted = NormalizeAxes(axes, x.rank());
  Expect(!sorted.empty(), "expected an axis to normalise");
  std::ranges::sort(sorted);
  return sorted;
}

Layer BatchNormalization(LayerConfig& config) {
  config.Ignore({"momentum", "synchronized", "renorm_clipping", "renorm_momentum"});
  const int64_t axis = config.Int("axis", -1);
  const double epsilon = config.Real("epsilon");
  const ScaleAndBias affine(config);
  const Moments moments = {config.Variable(Shape{kAny}), config.Variable(Shape{kAny})};
  if (config.Bool("renorm", false)) {
    for (int for_training = 0; for_training < 3; ++for_training) config.Variable();
  }
  return KeepingMask([=, dtype = config.dtype()](Builder& op, Value x) {
    return WithChannelsFirst(op, As(op, x, dtype), axis, [&](Value moved) {
      return BatchNorm(op, moved, moments, affine.scale, affine.bias, epsilon);
    });
  });
}

Layer GroupNormalization(LayerConfig& config) {
  config.DisableAutocast();
  const int64_t axis = config.Int("axis", -1);
  Expect(axis == -1 || axis >= 1, "expected an axis of -1 or a positive one, got ", axis);
  const int64_t groups = config.Int("groups");
  const double epsilon = config.Real("epsilon");
  return KeepingMask(
      [=, affine = ScaleAndBias(config), dtype = config.dtype()](Builder& op, Value x) {
        const Value y = WithChannelsFirst(op, x, axis, [&](Value moved) {
          return GroupNorm(op, moved, groups == -1 ? moved.dim(1) : groups, affine.scale,
                           affine.bias, epsilon);
        });
        return As(op, y, dtype);
      });
}

// Keras's `rms_scaling`, which divides by the deviation and not by the root mean square.
Value ScaleByDeviation(Builder& op, Value x, int first_axis, Value scale, double epsilon) {
  const Value variance = MomentsOf(op, x, AxisRange(first_axis, x.rank())).variance;
  const Value factor = scale ? As(op, scale, variance.dtype()) : Full(op, variance.dtype(), {}, 1);
  return MapAll(op, x.dtype(), {x, variance, factor},
                [&](const auto& e) { return Widen(e[0]) / Sqrt(e[1] + epsilon) * e[2]; });
}

Value NormalizeLayer(Builder& op, Value x, const Axes& axes, Value scale, Value bias,
                     double epsilon, bool only_scales) {
  const int first = x.rank() - axes.rank();
  return WithAxesLast(op, x, SortedAxes(axes, x), [&](Value moved) {
    return only_scales ? ScaleByDeviation(op, moved, first, scale, epsilon)
                       : LayerNorm(op, moved, first, scale, bias, epsilon).result;
  });
}

Layer LayerNormalization(LayerConfig& config) {
  config.DisableAutocast();
  config.Ignore({"scale", "center"});
  const Axes axes = config.Ints("axis");
  const double epsilon = config.Real("epsilon");
  const bool only_scales = config.Bool("rms_scaling", false);
  const Value scale = only_scales || config.Bool("scale", true) ? config.Variable() : Value();
  const Value bias = !only_scales && config.Bool("center", true) ? config.Variable() : Value();
  return KeepingMask([=, dtype = config.dtype()](Builder& op, Value x) {
    return As(op, NormalizeLayer(op, x, axes, scale, bias, epsilon, only_scales), dtype);
  });
}

Value NormalizeByRms(Builder& op, Value x, const Axes& axes, Value scale, double epsilon) {
  const int first = x.rank() - axes.rank();
  // Keras would line the scale up with the last axes all the same.
  Expect(SortedAxes(axes, x) == AxisRange(first, x.rank()),
         "only the last axes are supported; move them there with Permute");
  return RmsNorm(op, x, first, scale, epsilon, x.dtype());
}

Layer RmsNormalization(LayerConfig& config) {
  const Axes axes = config.Ints("axis");
  const double epsilon = config.Real("epsilon");
  return DroppingMask([=, scale = config.Weight()](Builder& op, Value x) {
    return NormalizeByRms(op, x, axes, scale, epsilon);
  });
}

// An operation's scale, bias or statistic, which may be absent.
Value Parameter(Builder& op, LayerCall& call, size_t position, std::string_view name) {
  const Value given = call.tensor(position, name).value();
  return given ? As(op, given, ComputeType(call.input().value().dtype())) : given;
}

Layer BatchNormOperation(LayerConfig& config) {
  return [axis = config.Int("axis"), epsilon = config.Real("epsilon")](Builder& op,
                                                                       LayerCall& call) {
    const Moments moments = {Parameter(op, call, 1, "mean"), Parameter(op, call, 2, "variance")};
    const Value bias = Parameter(op, call, 3, "offset");
    const Value scale = Parameter(op, call, 4, "scale");
    return Tensors{WithChannelsFirst(op, call.input().value(), axis, [&](Value moved) {
      return BatchNorm(op, moved, moments, scale, bias, epsilon);
    })};
  };
}

Layer LayerNormOperation(LayerConfig& config) {
  const Axes axes = config.Ints("axis");
  const double epsilon = config.Real("epsilon", kEpsilon);
  return [=, only_scales = config.Bool("rms_scaling", false)](Builder& op, LayerCall& call) {
    const Value scale = Parameter(op, call, 1, "gamma");
    const Value bias = Parameter(op, call, 2, "beta");
    return Tensors{
        NormalizeLayer(op, call.input().value(), axes, scale, bias, epsilon, only_scales)};
  };
}

Layer RmsNormOperation(LayerConfig& config) {
  return [axes = config.Ints("axis"), epsilon = config.Real("epsilon", kEpsilon)](Builder& op,
                                                                                  LayerCall& call) {
    const Value scale = Parameter(op, call, 1, "scale");
    return Tensors{NormalizeByRms(op, call.input().value(), axes, scale, epsilon)};
  };
}

Layer UnitNormalization(LayerConfig& config) {
  return KeepingMask([axes = config.Ints("axis")](Builder& op, Value x) {
    return UnitNormalize(op, x, SortedAxes(axes, x), 1e-12);
  });
}

}  // namespace

LayerKinds NormalizationKinds() {
  return {
      {"BatchNormalization", BatchNormalization}, {"GroupNormalization", GroupNormalization},
      {"LayerNormalization", LayerNormalization}, {"RMSNormalization", RmsNormalization},
      {"UnitNormalization", UnitNormalization},   {"ops.BatchNorm", BatchNormOperation},
      {"ops.LayerNorm", LayerNormOperation},      {"ops.RMSNorm", RmsNormOperation},
  };
}

}  // namespace limber::keras_import
