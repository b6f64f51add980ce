#include "compiler/ops/factorization.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/reduce.h"

namespace limber {
namespace {

constexpr DType kWide = DType::kFloat64;
constexpr DType kInt64 = DType::kInt64;

// Below a pivot of 0 there are only zeros.
Expr MultipleOf(Expr pivot, Expr entry) { return Select(Eq(pivot, 0), 0, entry / pivot); }

// One step of the elimination, in place. Rows stay where they are, and only their order changes.
// The step's column keeps the entries that it clears, since L is made from them.
Builder::LoopStep Eliminate(Builder& op, Dim step, const LuFactors& so_far) {
  const Value matrix = so_far.packed;
  auto entry = [&](Value order, const Index& batch, Expr row) {
    return matrix[batch.Then({order[batch.Then({row})], step})];
  };
  const Value candidates = op.Generate(kWide, so_far.order.shape(), [&](const Index& at) {
    return Select(at[-1] < step, -1, Abs(entry(so_far.order, at.Before(-1), at[-1])));
  });
  const Value chosen = ArgExtreme(op, candidates, -1, Op::kMaximum);
  const Value swaps = op.Generate(kInt64, so_far.swaps.shape(), [&](const Index& at) {
    return Select(Eq(at[-1], step), chosen[at.With(-1, 0)], so_far.swaps[at]);
  });
  const Value order = op.Generate(kInt64, so_far.order.shape(), [&](const Index& at) {
    const Expr other = chosen[at.With(-1, 0)];
    const Expr from = Select(Eq(at[-1], step), other, Select(Eq(at[-1], other), step, at[-1]));
    return so_far.order[at.With(-1, from)];
  });

  const Dim next = step + 1;
  const Shape rows_left = order.shape().With(-1, Max(matrix.dim(-2) - next, 0));
  const Value multiples = op.Generate(kWide, rows_left, [&](const Index& at) {
    const Index batch = at.Before(-1);
    return MultipleOf(entry(order, batch, step), entry(order, batch, at[-1] + next));
  });
  const Shape remainder = rows_left.Then({Max(matrix.dim(-1) - next, 0)});
  const Value reduced = op.Update(matrix, remainder, [&](const Index& at, Value current) {
    const Index batch = at.Before(-2);
    auto in_row = [&](Expr row) { return batch.Then({order[batch.Then({row})], at[-1] + next}); };
    const Index target = in_row(at[-2] + next);
    return Builder::Store{target,
                          current[target] - multiples[at.Before(-1)] * current[in_row(step)]};
  });
  return {{reduced, order, swaps}};
}

// Row `step` of Cholesky's U, from the rows above it.
Value WithNextRow(Builder& op, Value x, Value upper, Dim step, bool reads_upper) {
  const Shape row = x.shape().Before(-1).With(-1, Max(x.dim(-1) - step, 0));
  const Value unscaled = op.Generate(kWide, row, [&](const Index& at) {
    const Index batch = at.Before(-1);
    const Expr column = at[-1] + step;
    const Expr given = x[batch.Then(reads_upper ? Index{step, column} : Index{column, step})];
    return Cast(kWide, given) - Reduce(Op::kAdd, step, [&](Expr k) {
             return upper[batch.Then({k, step})] * upper[batch.Then({k, column})];
           });
  });
  return op.Update(upper, row, [&](const Index& at, Value) {
    const Expr root = Sqrt(unscaled[at.With(-1, 0)]);
    return Builder::Store{at.Before(-1).Then({step, at[-1] + step}),
                          Select(Eq(at[-1], 0), root, unscaled[at] / root)};
  });
}

}  // namespace

void RequireSquareMatrices(Builder& op, Value x) {
  ExpectFloat(x);
  Expect(x.rank() >= 2, "expected square matrices, got ", x.type());
  op.Require(Eq(x.dim(-2), x.dim(-1)), "expected square matrices, got shape ", x.shape());
}

LuFactors FactorizeLu(Builder& op, Value x) {
  ExpectFloat(x);
  Expect(x.rank() >= 2, "expected matrices, got ", x.type());
  const Shape rows = x.shape().Before(-1);
  const Dim steps = Min(x.dim(-2), x.dim(-1));
  const Values initial = {Convert(op, x, kWide),
                          op.Generate(kInt64, rows, [](const Index& at) { return at[-1]; }),
                          Full(op, kInt64, rows.With(-1, steps), 0)};
  const Values last = op.Loop(steps, initial, [&](Dim step, const Values& carried) {
    return Eliminate(op, step, {carried[0], carried[1], carried[2]});
  });
  const Value packed = op.Generate(kWide, x.shape(), [&](const Index& at) {
    auto in_row = [&](Expr row) {
      return last[0][at.With(-2, last[1][at.Before(-2).Then({row})])];
    };
    return If(at[-1] < at[-2], MultipleOf(in_row(at[-1]), in_row(at[-2])), in_row(at[-2]));
  });
  return {packed, last[1], last[2]};
}

Value FactorizeCholesky(Builder& op, Value x, bool reads_upper) {
  RequireSquareMatrices(op, x);
  return op.Loop(x.dim(-1), {Full(op, kWide, x.shape(), 0)}, [&](Dim step, const Values& upper) {
    return Builder::LoopStep{{WithNextRow(op, x, upper[0], step, reads_upper)}};
  })[0];
}

Value FirstFailure(Builder& op, Value factor, absl::FunctionRef<Expr(Expr)> fails) {
  const Dim steps = Min(factor.dim(-2), factor.dim(-1));
  return op.Generate(DType::kInt32, factor.shape().Before(-2), [&](const Index& batch) {
    const Expr first = Reduce(Op::kMinimum, steps, [&](Expr k) {
      return Select(fails(factor[batch.Then({k, k})]), k, steps);
    });
    return Select(first < steps, first + 1, 0);
  });
}

}  // namespace limber
