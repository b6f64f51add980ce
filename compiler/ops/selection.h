#pragma once

#include "compiler/ir/builder.h"

// Operators that choose elements by their values. In their order, -0 equals 0, and all NaNs are
// equal and the greatest.
namespace limber {

// An int64 that is ordered as `x` is.
Expr SortKey(Expr x);

// Where a list is not zero, in ascending order.
Value NonZeroPositions(Builder& op, Value list);

// The index of each element that is not zero, as [rank, count].
Value NonZero(Builder& op, Value x);

// The slices along `axis` for which the list `keep` is true. Those past its end are dropped.
Value Compress(Builder& op, Value x, Value keep, int64_t axis);

struct Ranking {
  Value values;
  Value positions;
};
// The `count` greatest or least along `axis`, in order. Ties keep theirs.
Ranking TopK(Builder& op, Value x, Dim count, int64_t axis, bool greatest);

struct Distinct {
  Value values;
  Value first_positions;
  Value inverse;  // for each slice of the input, its place among the values
  Value counts;
};
struct UniqueOptions {
  bool sorted = true;
  bool merges_nans = true;  // as NumPy does, and PyTorch does not
  bool merges_only_neighbors = false;
};
// The distinct slices along `axis`, in lexicographic order or else in that of their first
// positions. Where only neighbours merge, they stay in their order.
Distinct Unique(Builder& op, Value x, int64_t axis, UniqueOptions options);

}  // namespace limber
