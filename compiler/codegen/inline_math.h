#pragma once

#include <optional>

#include "compiler/ir/expr.h"

namespace limber {

// The function of float32 or float64 as straight-line arithmetic, unless it is fmod. Each is within
// 4 ulp, and exact at zeros, infinities and NaN.
std::optional<Expr> InlineMath(Math function, absl::Span<const Expr> operands);

}  // namespace limber
