#pragma once

#include "absl/types/span.h"
#include "compiler/codegen/llvm/llvm_function.h"
#include "compiler/ir/scalar.h"
#include "shapefn/dim.h"

// The instructions for each operation on scalars, or on every lane of vectors of one width.
namespace limber {

LlvmValue EmitConstant(Scalar constant);

// Does what Fold does, for a legalized operation. `dtype` is that of the last operand.
LlvmValue EmitScalarOp(LlvmFunction& code, Op op, DType dtype, DType result,
                       absl::Span<const LlvmValue> x);

// Does what a shape function does, but wraps around on overflow.
LlvmValue EmitDimStep(LlvmFunction& code, const DimStep& step, absl::Span<const LlvmValue> x);

}  // namespace limber
