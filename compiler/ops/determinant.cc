#include "compiler/ops/determinant.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/reduce.h"

namespace limber {
namespace {

// The product of the pivots may leave the range of a float32 and come back.
constexpr DType kWide = DType::kFloat64;

// One step of Gaussian elimination with partial pivoting. Rows and columns up to `step` are never
// read again, so they may hold anything.
Builder::LoopStep Eliminate(Builder& op, Dim step, Value matrix, Value product) {
  auto entry = [&](const Index& batch, Expr row, Expr column) {
    return matrix[batch.Then({row, column})];
  };
  const Value candidates = op.Generate(kWide, matrix.shape().Before(-1), [&](const Index& at) {
    return Select(at[-1] < step, -1, Abs(entry(at.Before(-1), at[-1], step)));
  });
  const Value chosen = ArgExtreme(op, candidates, -1, Op::kMaximum);
  const Value next_matrix = op.Generate(kWide, matrix.shape(), [&](const Index& at) {
    const Index batch = at.Before(-2);
    const Expr pivot_row = chosen[batch.Then({0})];
    const Expr pivot = entry(batch, pivot_row, step);
    const Expr row = Select(Eq(at[-2], pivot_row), step, at[-2]);
    const Expr multiple = Select(Eq(pivot, 0), 0, entry(batch, row, step) / pivot);
    return entry(batch, row, at[-1]) - multiple * entry(batch, pivot_row, at[-1]);
  });
  const Value next_product = op.Generate(kWide, product.shape(), [&](const Index& batch) {
    const Expr pivot_row = chosen[batch.Then({0})];
    const Expr pivot = entry(batch, pivot_row, step);
    return product[batch] * Select(Eq(pivot_row, step), pivot, -pivot);
  });
  return {{next_matrix, next_product}};
}

}  // namespace

Value Determinant(Builder& op, Value x) {
  ExpectFloat(x);
  Expect(x.rank() >= 2, "expected square matrices, got ", x.type());
  op.Require(Eq(x.dim(-2), x.dim(-1)), "expected square matrices, got shape ", x.shape());
  const Values eliminated = op.Loop(
      x.dim(-1), {Convert(op, x, kWide), Full(op, kWide, x.shape().Before(-2), 1)},
      [&](Dim step, const Values& carried) { return Eliminate(op, step, carried[0], carried[1]); });
  return Convert(op, eliminated[1], x.dtype());
}

}  // namespace limber
