#pragma once

#include <optional>

#include "compiler/ir/builder.h"

namespace limber {

// NumPy's matmul, stored as `dtype` or else as the inputs are.
//
// The tuned routine is not tied to this operator: it takes any Generate that is one sum, perhaps
// cast, of the product of two factors. So keep a bias or a scale in a Generate of its own, and it
// will become the epilogue.
Value MatMul(Builder& op, Value a, Value b, std::optional<DType> dtype = std::nullopt);

// alpha * (a @ b) + beta * addend, where the addend broadcasts to the product. It may be absent,
// and is not read if beta is 0.
Value MatMulAdd(Builder& op, Value a, Value b, Value addend, double alpha = 1, double beta = 1);

}  // namespace limber
