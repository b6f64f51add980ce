#pragma once

#include <optional>

#include "compiler/ir/builder.h"

// Linear quantisation: real = (quantised - zero_point) * scale.
namespace limber {

// Each broadcasts to the tensor that it describes. The zero point may be absent.
struct Quantization {
  Value scale;
  Value zero_point;
};

// A view of `parameter`, if present, that broadcasts to `shape`. It has one element; or one for
// each position along `axis`; or, given a block size, `shape` with one for each block along `axis`.
Value SpreadParameter(Builder& op, Value parameter, const Shape& shape, int64_t axis,
                      int64_t block_size);

// Divides in `precision`, and rounds to nearest even. Only a float8 may decline to saturate.
Value Quantize(Builder& op, Value x, const Quantization& quantization, DType dtype, DType precision,
               bool saturate = true);
Value Dequantize(Builder& op, Value x, const Quantization& quantization, DType dtype);

// The scalars with which uint8 just covers 0 and the elements of `x`.
Quantization FitQuantization(Builder& op, Value x);

// What `x` comes back as from the bytes that cover it.
Value RoundedToBytes(Builder& op, Value x);

// (a - a_zero) @ (b - b_zero): for integers an exact int32, else a float32.
Value CenteredMatMul(Builder& op, Value a, Value a_zero, Value b, Value b_zero);

// Quantises sums * factor, to the type of the zero point.
Value Requantize(Builder& op, Value sums, Value factor, Value zero_point);

// The result has the type of its zero point. Scales may vary by row of `a` and by column of `b`.
Value QuantizedMatMul(Builder& op, Value a, const Quantization& of_a, Value b,
                      const Quantization& of_b, const Quantization& of_result);

}  // namespace limber
