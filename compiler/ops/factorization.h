#pragma once

#include "compiler/ir/builder.h"

// Factorisations of each matrix in the last two axes. They are made and given in float64.
namespace limber {

// Requires floats, and as many rows as columns.
void RequireSquareMatrices(Builder& op, Value x);

struct LuFactors {
  Value packed;  // U, and below the diagonal L, whose own diagonal is ones
  Value order;   // for each row of L @ U, which row of the input it is
  Value swaps;   // for each step, the row that changed places with the row of that number
};
// By Gaussian elimination with partial pivoting. A singular matrix leaves a 0 on U's diagonal.
LuFactors FactorizeLu(Builder& op, Value x);

// The U of x = transpose(U) @ U. It reads only the upper triangle of `x`, or only the lower. Where
// `x` is not positive definite, U's diagonal is NaN or 0 from the step that shows it.
Value FactorizeCholesky(Builder& op, Value x, bool reads_upper);

// LAPACK's `info`, an int32 for each matrix: 0, or the number from 1 of the first element on the
// diagonal of `factor` that `fails`.
Value FirstFailure(Builder& op, Value factor, absl::FunctionRef<Expr(Expr pivot)> fails);

}  // namespace limber
