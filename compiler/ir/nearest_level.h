#pragma once

#include <optional>

#include "compiler/ir/expr.h"

namespace limber {

// How a float32 `x` is quantised: round(x) + zero_point, held within an integer type of at most 16
// bits. A tie goes to the even one, and NaN to the type's least.
struct NearestLevel {
  DType dtype;
  Expr x;
  Expr zero_point = 0;

  Expr Stored() const;
  // The same less the zero point, as a float32.
  Expr Centered() const;

  // The inverse of Stored.
  static std::optional<NearestLevel> Of(Expr stored);
};

}  // namespace limber
