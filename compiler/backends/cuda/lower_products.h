#pragma once

#include "compiler/backends/lowering.h"

// These call cuBLASLt, cuDNN and the generated attention kernel.
namespace limber {

Lowered LowerOnGpu(Builder& op, const composite::MatMul& matmul, Value result, Precision precision);
Lowered LowerOnGpu(Builder& op, const composite::Convolution& convolution, Value result,
                   Precision precision);
Lowered LowerOnGpu(Builder& op, const composite::Attention& attention, Value result,
                   Precision precision);

}  // namespace limber
