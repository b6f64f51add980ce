#pragma once

#include <optional>

#include "compiler/ir/expr.h"

namespace limber {

// The function as straight-line arithmetic, unless it is fmod. Each is within
// 4 ulp, and exact at zeros, infinities and NaN.
std::optional<Expr> InlineFloat32Math(Math function, absl::Span<const Expr> operands);

}  // namespace limber
