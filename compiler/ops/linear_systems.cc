#include "compiler/ops/linear_systems.h"

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"

namespace limber {
namespace {

constexpr DType kWide = DType::kFloat64;

Shape SolutionShape(Builder& op, Value a, Value b) {
  RequireSquareMatrices(op, a);
  ExpectFloat(b);
  Expect(b.rank() >= 2, "expected matrices on the right-hand side, got ", b.type());
  op.Require(Eq(a.dim(-1), b.dim(-2)), "expected the columns of ", a.shape(),
             " to match the rows of ", b.shape());
  return BroadcastShapes(op, a.shape().Before(-2), b.shape().Before(-2)).Then(b.shape().From(-2));
}

// The batch of `x` that broadcasts to that of `at` in `shape`.
Index BatchOf(Value x, const Shape& shape, const Index& at) {
  return BroadcastIndex(at.Before(shape.rank() - 2), shape.Before(-2), x.shape().Before(-2));
}

}  // namespace

Value SolveTriangular(Builder& op, Value a, Value b, TriangleOptions options) {
  const Shape shape = SolutionShape(op, a, b);
  const Dim size = shape[-2];
  const Value start = op.Generate(
      kWide, shape, [&](const Index& at) { return b[BatchOf(b, shape, at).Then(at.From(-2))]; });
  // Each row in turn loses a multiple of each row that is solved, and is then divided.
  return op.Update(start, shape.Inserting(-2, size), [&](const Index& at, Value x) {
    auto in_order = [&](Expr turn) { return options.upper ? size - 1 - turn : turn; };
    const Index target = at.Before(-3).Then({in_order(at[-3]), at[-1]});
    const Expr solved = in_order(at[-2]);
    const Expr coefficient = Cast(kWide, a[BatchOf(a, shape, at).Then({target[-2], solved})]);
    const Expr reduced = x[target] - coefficient * x[target.With(-2, solved)];
    if (options.unit_diagonal) return Builder::Store{target, reduced, at[-2] < at[-3]};
    return Builder::Store{target, If(at[-2] < at[-3], reduced, x[target] / coefficient),
                          at[-2] <= at[-3]};
  });
}

Value SolveLu(Builder& op, const LuFactors& a, Value b) {
  const Shape shape = SolutionShape(op, a.packed, b);
  const Value ordered = op.Generate(kWide, shape, [&](const Index& at) {
    const Expr row = a.order[BatchOf(a.packed, shape, at).Then({at[-2]})];
    return b[BatchOf(b, shape, at).Then({row, at[-1]})];
  });
  const Value halfway = SolveTriangular(op, a.packed, ordered, {.unit_diagonal = true});
  return SolveTriangular(op, a.packed, halfway, {.upper = true});
}

Value SolveCholesky(Builder& op, Value upper, Value b) {
  const Value halfway = SolveTriangular(op, TransposeMatrices(op, upper), b, {});
  return SolveTriangular(op, upper, halfway, {.upper = true});
}

Value TransposeMatrices(Builder& op, Value x) { return MoveAxis(op, x, -1, -2); }

Value IdentityFor(Builder& op, Value a) { return Eye(op, kWide, a.dim(-1), a.dim(-1), 0); }

}  // namespace limber
