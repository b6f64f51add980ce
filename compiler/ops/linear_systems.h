#pragma once

#include "compiler/ir/builder.h"
#include "compiler/ops/factorization.h"

// Each solves a @ x = b for the matrices in the last two axes, and broadcasts the other axes. The
// solution is in float64, and is not finite where `a` is singular.
namespace limber {

struct TriangleOptions {
  bool upper = false;
  bool unit_diagonal = false;  // takes the diagonal to be ones
};
// Reads only that triangle of `a`.
Value SolveTriangular(Builder& op, Value a, Value b, TriangleOptions options);

Value SolveLu(Builder& op, const LuFactors& a, Value b);

// Where a = transpose(upper) @ upper.
Value SolveCholesky(Builder& op, Value upper, Value b);

// Swaps the last two axes.
Value TransposeMatrices(Builder& op, Value x);

// The `b` for which the solution is the inverse of `a`.
Value IdentityFor(Builder& op, Value a);

}  // namespace limber
