#pragma once

#include "compiler/ir/expr.h"

namespace limber {

// Spells out what processors have no instruction for. Afterwards the only casts of a narrow float
// are between float16 and float32, and the only math functions are of float64.
Expr Legalize(Expr expr);

}  // namespace limber
