#pragma once

#include <functional>
#include <string_view>

#include "compiler/import/keras/layer_config.h"
#include "compiler/ops/window.h"

// What several families of layers have in common.
namespace limber::keras_import {

using ElementFunction = std::function<Expr(Expr)>;

// The setting `activation`: the name of a function, or a layer.
Transform ReadActivation(LayerConfig& config);
// For where only a function of one element will do.
ElementFunction ReadElementActivation(LayerConfig& config, std::string_view key);

// Refuses quantised weights. Keras adds those of LoRA to the kernel when it saves.
void ExpectPlainWeights(LayerConfig& config);

// The setting `dtype` of an operation. Some versions of Keras put a policy there, which is not one.
std::optional<DType> ReadResultType(LayerConfig& config);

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

 private:
  int rank_;
  bool is_channels_last_;
};

// The settings `strides`, `dilation_rate` and `padding` of a convolution.
WindowOptions ReadWindow(LayerConfig& config, const Axes& kernel);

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
