#pragma once

#include <optional>
#include <string_view>

#include "compiler/import/keras/layers/shared.h"

// The weights of products and embeddings, as model.quantize() may have left them. Each factor
// becomes (level - zero_point) * scale, which is the form that reaches the integer routines.
namespace limber::keras_import {

// Keras's AbsMaxQuantizer, which rounds a product's input to bytes in each run.
class InputQuantizer {
 public:
  // The setting `quantization_config` names it, or none. Without that, `is_default` decides.
  static std::optional<InputQuantizer> Read(LayerConfig& config, bool is_default);

  // The elements along `summed` share a scale.
  Value Rounded(Builder& op, Value x, const Axes& summed) const;

 private:
  double greatest_level_ = INT8_MAX;
  double epsilon_ = kEpsilon;
};

// A matrix of int8 or int4 levels, and the variables that scale it.
struct QuantizedMatrix {
  // Reads the scales. If there are several along the depth, they have zero points and groups.
  void ReadScales(LayerConfig& config, std::string_view attribute = "");
  // Makes a byte of each half of the levels' bytes along `axis`, which then has `size`.
  void Unpack(Builder& op, int axis, Dim size);
  Value Dequantized(Builder& op, int depth_axis, DType dtype) const;

  Value levels;
  Value scale;
  Value zero_point;
  Value groups;  // the one that each position along the depth belongs to
};

// The kernel and the bias of a Dense or an EinsumDense.
class Kernel {
 public:
  struct Layout {
    // Of a layer that another holds. The file does not record how those are quantised.
    std::string_view attribute;
    std::optional<Shape> shape;
    // The axes that are not summed, in the order that the result has them.
    Axes columns;
    bool has_bias;
  };
  Kernel(LayerConfig& config, const Layout& layout);

  // Whether the weights have lost their shape, and are a matrix: int4's are.
  bool is_flattened() const { return is_flattened_; }
  Value weights() const { return weights_; }
  Value bias() const { return bias_; }

  // multiply(x), where `x` is rounded as the layer says and has the type of the weights.
  Value Product(Builder& op, Value x, const Axes& summed,
                absl::FunctionRef<Value(Value x)> multiply) const;

 private:
  void ReadFloat8(LayerConfig& config, std::string_view attribute);

  DType dtype_;
  bool is_flattened_ = false;
  Value weights_;
  Value bias_;
  std::optional<InputQuantizer> quantizer_;
  Value float8_input_scale_;
};

}  // namespace limber::keras_import
