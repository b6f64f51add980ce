#pragma once

#include "compiler/ir/builder.h"
#include "compiler/ops/quantization.h"

// Weights of a few bits, with a scale and a zero point for each block of them.
namespace limber {

// The unsigned integers of 2, 4 or 8 bits that uint8 `bytes` hold along their last axis, the lowest
// bits first.
Value UnpackBits(Builder& op, Value bytes, int64_t bits);

// The same as SpreadParameter, for a parameter that must have just one element for each block.
// `name` is for the message.
Value SpreadOverBlocks(Builder& op, std::string_view name, Value parameter, const Shape& shape,
                       int64_t axis, int64_t block_size);

// a @ transpose(weights) + bias, where the bias may be absent. For `allows_bytes`, see
// primitive::Generate.
Value MultiplyByRows(Builder& op, Value a, Value weights, Value bias, bool allows_bytes);

// Gather of a dequantised table, which dequantises only what it picks. The result has the type of
// the scale, and an index that is out of range gives zeros.
Value GatherDequantized(Builder& op, Value table, const Quantization& quantization, Value indices,
                        int64_t axis);

}  // namespace limber
