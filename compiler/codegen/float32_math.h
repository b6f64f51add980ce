#pragma once

#include <optional>

#include "compiler/ir/expr.h"

namespace limber {

// The function as straight-line float32 arithmetic, if it is one of the hot ones. Each is within
// 2 ulp (expm1 and log1p within 3), and exact at zeros, infinities and NaN.
std::optional<Expr> InlineFloat32Math(Math function, Expr x);

}  // namespace limber
