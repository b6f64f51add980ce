#pragma once

#include <functional>
#include <string_view>

#include "compiler/import/keras/layer_config.h"
#include "compiler/ops/reduce.h"
#include "compiler/ops/window.h"

// What several families of layers have in common.
namespace limber::keras_import {

// keras.config.epsilon()
inline constexpr double kEpsilon = 1e-7;

using ElementFunction = std::function<Expr(Expr)>;

// The setting `activation`: the name of a function, or a layer.
Transform ReadActivation(LayerConfig& config);
// For where only a function of one element will do.
ElementFunction ReadElementActivation(LayerConfig& config, std::string_view key);

// Keras adds the weights of LoRA to the kernel when it saves.
inline void IgnoreLora(LayerConfig& config) { config.Ignore({"lora_rank", "lora_alpha"}); }

// Refuses the setting `sparse`.
void ExpectDense(LayerConfig& config);

// The setting `dtype` of an operation. Some versions of Keras put a policy there, which is not one.
std::optional<DType> ReadResultType(LayerConfig& config);

// `x` in its RealType.
inline Value AsReals(Builder& op, Value x) { return As(op, x, RealType(x.dtype())); }

Value Flattened(Builder& op, Value x);

// The setting `axis`, where None flattens the input.
struct OptionalAxis {
  explicit OptionalAxis(LayerConfig& config)
      : flattens(!config.Has("axis")), number(config.Int("axis", 0)) {}

  Value Prepare(Builder& op, Value x) const { return flattens ? Flattened(op, x) : x; }

  bool flattens;
  int64_t number;
};

// The settings `axis`, or another key for it, and `keepdims`.
struct Reduction {
  explicit Reduction(LayerConfig& config, std::string_view key = "axis")
      : is_total(!config.Has(key)),
        axes(config.Ints(key)),
        keeps_axes(config.Bool("keepdims", false)) {}

  Axes AxesOf(Value x) const { return is_total ? AxisRange(0, x.rank()) : axes; }
  Value Of(Builder& op, Value x, Statistic statistic) const;
  // For a result that has kept its axes.
  Value Finish(Builder& op, Value y) const;

  bool is_total;
  Axes axes;
  bool keeps_axes;
};

// Applies `function` in the RealType of `x`.
Value MapReal(Builder& op, Value x, const ElementFunction& function);

// `bias` broadcasts to `x`, and may be absent.
Value AddBias(Builder& op, Value x, Value bias);

// Applies `transform`, which keeps the shape, to a view of `x` that has `axes` last.
Value WithAxesLast(Builder& op, Value x, const Axes& axes,
                   absl::FunctionRef<Value(Value)> transform);

// Each element `count` times in a row.
Value RepeatEach(Builder& op, Value x, int64_t axis, int64_t count);

// A softmax over all of `axes` together. Where there is a mask, what it excludes gets 0.
Value MaskedSoftmax(Builder& op, Value x, const Axes& axes, Value mask = {});

// x / max(its 2-norm over `axes`, epsilon)
Value UnitNormalize(Builder& op, Value x, const Axes& axes, double epsilon);

// The setting `data_format`, for images of `rank` spatial axes.
class ImageFormat {
 public:
  ImageFormat(LayerConfig& config, int rank);

  int rank() const { return rank_; }
  bool is_channels_last() const { return is_channels_last_; }
  // Refuses a tensor of another rank.
  Axes SpatialAxes(Value x) const;

  // Operators take their channels first.
  Value ToOperator(Builder& op, Value x) const;
  Value FromOperator(Builder& op, Value x) const;
  // Both, around `transform`. A single image is passed to it as a batch of one.
  Value Transformed(Builder& op, Value x, absl::FunctionRef<Value(Value)> transform) const;

  // For an operation, which takes a batch of any rank.
  ImageFormat Fitting(Value x) const;

 private:
  int rank_;
  bool is_channels_last_;
};

// The settings `strides`, `dilation_rate` and `padding` of a convolution.
WindowOptions ReadWindow(LayerConfig& config, const Axes& kernel);

// The setting `padding`, where it cannot be causal.
Padding ReadPadding(LayerConfig& config);

// A setting of an operation, where one number stands for all of `rank` spatial axes.
Axes ForEachSpatialAxis(const Axes& given, int rank);

// From [kernel..., a, b] to [b, a, kernel...].
Value KernelForOperator(Builder& op, Value kernel);

// From Keras 3.16 on, recurrent layers and their wrappers use a mask but do not pass it on.
inline bool PassesMaskOn(const LayerConfig& config) {
  return config.version() < KerasVersion{3, 16};
}

// Adds `name`, with 1, 2 and 3 in the place of "$0".
void AddForEachRank(LayerKinds& kinds, std::string_view name,
                    const std::function<Layer(LayerConfig&, int rank)>& configure);

inline Shape ToShape(const Axes& sizes) { return Shape(sizes.begin(), sizes.end()); }

}  // namespace limber::keras_import
