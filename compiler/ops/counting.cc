#include "compiler/ops/counting.h"

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"

namespace limber {
namespace {

constexpr DType kInt64 = DType::kInt64;

// How many elements of a matrix have column < row + `reach`.
Expr CountLeftOf(Expr rows, Dim columns, Dim reach) {
  auto sum_below = [](Expr n) { return FloorDivide(Max(n, 0) * Max(n - 1, 0), 2); };
  auto unbounded = [&](Dim first) { return sum_below(rows + first) - sum_below(first); };
  return unbounded(reach) - unbounded(reach - columns);
}

}  // namespace

Value BinCount(Builder& op, Value integers, Value weights, Dim least_bins) {
  Expect(IsInteger(integers.dtype()) && integers.rank() > 0, "expected a list of integers, got ",
         integers.type());
  RequireShape(op, "weights", weights, integers.shape());
  op.Require(least_bins >= 0, "expected a least length of 0 or more, got ", least_bins);
  const Value bins = Convert(op, integers, kInt64);
  auto extreme = [&](Op combine) {
    return op.SizeOf(Reduce(combine, bins.shape(), [&](const Index& at) { return bins[at]; }));
  };
  const Dim least = extreme(Op::kMinimum);
  op.Require(least >= 0, "expected integers of 0 or more, got ", least);
  const Dim needed = AddSaturating(Max(extreme(Op::kMaximum), -1), 1);
  const Shape shape = ValidShape(op, bins.shape().With(-1, Max(needed, least_bins)));
  return ScatterElements(op, Full(op, weights.dtype(), shape, 0), bins, weights, -1, Op::kAdd);
}

Value Histogram(Builder& op, Value x, Dim bins, Expr low, Expr high) {
  ExpectFloat(x);
  op.Require(bins > 0, "expected at least one bin, got ", bins);
  const DType dtype = ComputeType(x.dtype());
  low = Cast(dtype, low);
  high = Cast(dtype, high);
  const Value none = Full(op, kInt64, ValidShape(op, {bins}), 0);
  return op.Update(none, x.shape(), [&](const Index& at, Value counts) {
    const Expr element = Widen(x[at]);
    const Expr place = (element - low) * Cast(dtype, bins) / (high - low);
    const Index bin = {Clamp(Cast(kInt64, place), 0, bins - 1)};
    return Builder::Store{bin, counts[bin] + 1, element >= low && element <= high};
  });
}

Value TriangleIndices(Builder& op, Dim rows, Dim columns, Dim offset, bool upper) {
  const Shape matrix = ValidShape(op, {rows, columns});
  rows = matrix[0];
  columns = matrix[1];
  const Dim reach = Clamp(offset, -rows - 1, columns) + (upper ? 0 : 1);
  auto kept_above = [&](Expr row) {
    const Expr left = CountLeftOf(row, columns, reach);
    return upper ? row * columns - left : left;
  };
  const Value unset = Full(op, kInt64, ValidShape(op, {2, op.SizeOf(kept_above(rows))}), 0);
  return op.Update(unset, matrix.Inserting(0, 2), [&](const Index& at, Value) {
    const Expr row = at[1];
    const Expr column = at[2];
    const Expr first_kept = upper ? Max(row + reach, 0) : Expr(Dim(0));
    return Builder::Store{{at[0], kept_above(row) + column - first_kept},
                          Select(Eq(at[0], 0), row, column),
                          upper ? column >= row + reach : column < row + reach};
  });
}

}  // namespace limber
