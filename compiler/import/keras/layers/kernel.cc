#include "compiler/import/keras/layers/kernel.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/reduce.h"

namespace limber::keras_import {
namespace {

constexpr int64_t kAny = LayerConfig::kAny;

// Keras divides levels by their scale.
Value DivideByScale(Builder& op, Value levels, Value scale, Value zero_point, DType dtype) {
  const Value step = Map(op, scale, [&](Expr e) { return 1 / Cast(dtype, e); }, dtype);
  return Dequantize(op, levels, {step, zero_point}, dtype);
}

// Keras stores an int8 kernel's scales in the order of the result's axes.
Value AlongColumns(Builder& op, Value scale, const Shape& kernel, const Axes& columns) {
  const Axes summed = OtherAxes(columns, kernel.rank());
  return Transpose(op, Reshape(op, scale, Shape(summed.rank(), 1).Then(kernel.Pick(columns))),
                   InversePermutation(summed.Then(columns)));
}

Value RoundedToFloat8(Builder& op, Value x, Value scale) {
  return Dequantize(op, Quantize(op, x, {scale}, DType::kFloat8E4M3FN, x.dtype()), {scale},
                    x.dtype());
}

}  // namespace

std::optional<InputQuantizer> InputQuantizer::Read(LayerConfig& config, bool is_default) {
  const Json& settings = config.Get("quantization_config");
  if (settings.is_null()) return is_default ? std::optional(InputQuantizer()) : std::nullopt;
  const Json& given = settings["config"]["activation_quantizer"];
  if (given.is_null()) return std::nullopt;
  Expect(given.IsA("AbsMaxQuantizer") && given["registered_name"].is_null() &&
             given["config"]["output_dtype"].text() == "int8",
         "the only activation quantizer that is supported is AbsMaxQuantizer to int8");
  const std::vector<Json>& range = given["config"]["value_range"].list();
  Expect(range.size() == 2 && range[1].real() >= 1 && range[1].real() <= INT8_MAX &&
             range[0].real() <= -range[1].real(),
         "expected a value_range that reaches as far below 0 as above it");
  InputQuantizer quantizer;
  quantizer.greatest_level_ = range[1].real();
  quantizer.epsilon_ = given["config"]["epsilon"].real();
  return quantizer;
}

Value InputQuantizer::Rounded(Builder& op, Value x, const Axes& summed) const {
  const Value scale = ReduceAxes(
      op, x.dtype(), x.shape(), summed, Op::kMaximum, [&](const Index& at) { return Abs(x[at]); },
      [&](Expr greatest) { return greatest_level_ / (greatest + epsilon_); });
  // The routines take unsigned bytes on this side.
  const Value zero_point = Full(op, DType::kUInt8, {}, 128);
  return DivideByScale(op, Requantize(op, x, scale, zero_point), scale, zero_point, x.dtype());
}

void QuantizedMatrix::ReadScales(LayerConfig& config, std::string_view attribute) {
  scale = config.Variable(std::nullopt, attribute);
  if (scale.rank() == 1) return;
  zero_point = config.Variable(scale.shape(), attribute);
  if (!groups) groups = config.Variable(Shape{kAny}, attribute);
}

void QuantizedMatrix::Unpack(Builder& op, int axis, Dim size) {
  Expect(levels.rank() == 2 && levels.dim(axis) == (size + 1) / 2, "expected ", size,
         " int4 weights in pairs on axis ", axis, ", got ", levels.type(),
         "; quantise the model with Keras 3.15 or newer");
  levels = op.Generate(DType::kInt8, levels.shape().With(axis, size), [&](const Index& at) {
    const Expr pair = Cast(DType::kInt32, levels[at.With(axis, at[axis] / 2)]);
    return Select(Eq(at[axis] % 2, 0), ((pair & 15) ^ 8) - 8, pair >> 4);
  });
}

Value QuantizedMatrix::Dequantized(Builder& op, int depth_axis, DType dtype) const {
  Expect(levels.dtype() == DType::kInt8, "expected int8 weights, got ", levels.type());
  if (!zero_point) return DivideByScale(op, levels, Unsqueeze(op, scale, {depth_axis}), {}, dtype);
  const Value positions = As(op, groups, DType::kInt32);
  auto spread = [&](Value parameter) { return Gather(op, parameter, positions, depth_axis); };
  return Dequantize(op, levels, {spread(scale), spread(As(op, zero_point, DType::kInt8))}, dtype);
}

Kernel::Kernel(LayerConfig& config, const Layout& layout) : dtype_(config.dtype()) {
  Builder& op = config.op();
  const std::string_view attribute = layout.attribute;
  const std::string_view mode = config.quantization();
  const Value stored = config.Variable(std::nullopt, attribute);
  if (layout.has_bias) bias_ = config.Weight(std::nullopt, attribute);
  config.Ignore({"quantization_config"});

  if (IsFloat(stored.dtype())) {
    weights_ = As(op, stored, dtype_);
    if (attribute.empty() ? mode == "float8" : config.HasVariable(attribute)) {
      ReadFloat8(config, attribute);
    }
  } else if (attribute.empty() ? mode == "int4" : stored.rank() == 2) {
    is_flattened_ = true;
    QuantizedMatrix matrix = {.levels = stored};
    matrix.ReadScales(config, attribute);
    matrix.Unpack(op, 1, matrix.scale.dim(-1));
    weights_ = matrix.Dequantized(op, 0, ComputeType(dtype_));
    quantizer_ = InputQuantizer::Read(config, /*is_default=*/false);
  } else {
    Expect(stored.dtype() == DType::kInt8, "expected float or int8 weights, got ", stored.type());
    const Value scale =
        AlongColumns(op, config.Variable(std::nullopt, attribute), stored.shape(), layout.columns);
    weights_ = DivideByScale(op, stored, scale, {}, ComputeType(dtype_));
    quantizer_ = InputQuantizer::Read(config, /*is_default=*/true);
  }
  if (layout.shape && !is_flattened_) ExpectVariableShape("kernel", stored, *layout.shape);
}

void Kernel::ReadFloat8(LayerConfig& config, std::string_view attribute) {
  Builder& op = config.op();
  auto next_scale = [&] {
    const Value scale = config.Weight(Shape{}, attribute);
    config.Variable(Shape{kAny}, attribute);  // its history, for training
    return scale;
  };
  float8_input_scale_ = next_scale();
  weights_ = RoundedToFloat8(op, weights_, next_scale());
  next_scale();  // of the gradients
  if (bias_ && dtype_ == DType::kFloat32) {
    bias_ = Map(op, bias_, [](Expr e) { return Cast(DType::kBFloat16, e); });
  }
}

Value Kernel::Product(Builder& op, Value x, const Axes& summed,
                      absl::FunctionRef<Value(Value)> multiply) const {
  x = As(op, x, weights_.dtype());
  if (quantizer_) x = quantizer_->Rounded(op, x, summed);
  if (float8_input_scale_) x = RoundedToFloat8(op, x, float8_input_scale_);
  return As(op, multiply(x), dtype_);
}

}  // namespace limber::keras_import
