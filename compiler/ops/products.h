#pragma once

#include "compiler/ir/builder.h"

// NumPy's products beyond matmul and einsum. The factors have one type.
namespace limber {

// Sums over each of `summed_in_a` together with its partner. The other axes of `a` come first.
Value TensorDot(Builder& op, Value a, Value b, const Axes& summed_in_a, const Axes& summed_in_b);

// A block for each element of `a`, which is `b` times that element.
Value KroneckerProduct(Builder& op, Value a, Value b);

// Of the vectors of three elements along `axis`.
Value CrossProduct(Builder& op, Value a, Value b, int64_t axis);

// Of each square matrix in the last two axes.
Value MatrixPower(Builder& op, Value x, uint64_t exponent);

}  // namespace limber
