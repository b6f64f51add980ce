#include "compiler/ops/searching.h"

#include <bit>

#include "compiler/ops/elementwise.h"

namespace limber {

Value SearchSorted(Builder& op, Value rows, Value values, bool after_equals) {
  ExpectSameType(rows, values);
  const Dim length = rows.dim(-1);
  if (rows.rank() > 1) RequireShape(op, "values", values, rows.shape().With(-1, values.dim(-1)));
  op.Require(length <= UINT32_MAX, "cannot search a row of ", length, " elements");
  const int bits = std::bit_width(static_cast<uint32_t>(length.constant().value_or(UINT32_MAX)));

  // A binary search, which settles one bit of every count in each sweep.
  const Value none = Full(op, DType::kInt64, values.shape(), 0);
  return op.Update(none, values.shape().Inserting(0, bits), [&](const Index& step, Value counts) {
    const Index at = step.From(1);
    const Expr count = counts[at] + (Expr(Dim(1)) << (bits - 1 - step[0]));
    const Expr element = rows[at.Before(rows.rank() - 1).Then({count - 1})];
    const Expr passes = after_equals ? !(element > values[at]) : !(element >= values[at]);
    return Builder::Store{at, count, If(count <= length, passes, Condition(false))};
  });
}

}  // namespace limber
