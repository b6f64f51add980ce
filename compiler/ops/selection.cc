#include "compiler/ops/selection.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/scan.h"

namespace limber {
namespace {

constexpr DType kInt64 = DType::kInt64;

// The slices of `x` at a list of positions, which must all be valid.
Value Pick(Builder& op, Value x, Value positions, int64_t axis = 0) {
  return op.Generate(x.dtype(), x.shape().With(axis, positions.dim(0)),
                     [&](const Index& at) { return x[at.With(axis, positions[{at[axis]}])]; });
}

Value Identical(Builder& op, Dim count) {
  return op.Generate(kInt64, {count}, [](const Index& at) { return at[0]; });
}

// The permutation that sorts `count` keys, keeping the order of ties.
Value SortingOrder(Builder& op, Dim count, absl::FunctionRef<Expr(Expr i)> key) {
  const Value keys = op.Generate(kInt64, {1, count}, [&](const Index& at) { return key(at[1]); });
  return Squeeze(op, op.Sort(keys, count), {0});
}

Value Invert(Builder& op, Value permutation) {
  const Shape& shape = permutation.shape();
  return op.Update(Full(op, kInt64, shape, 0), shape, [&](const Index& at, Value) {
    return Builder::Store{{permutation[at]}, at[0]};
  });
}

// Sorts the rows by each column in turn, from the last.
Value LexicographicOrder(Builder& op, Value keys) {
  const Dim rows = keys.dim(0);
  const Dim columns = keys.dim(1);
  if (columns == 1) return SortingOrder(op, rows, [&](Expr i) { return keys[{i, 0}]; });
  return op.Loop(columns, {Identical(op, rows)}, [&](Dim trip, const Values& carried) {
    const Value order = carried[0];
    const Value refined =
        SortingOrder(op, rows, [&](Expr i) { return keys[{order[{i}], columns - 1 - trip}]; });
    return Builder::LoopStep{{Pick(op, order, refined)}};
  })[0];
}

// For each position of a list, and for its end, how many earlier elements are not zero.
Value CountEarlier(Builder& op, Value list) {
  const Value marks = op.Generate(kInt64, {list.dim(0) + 1}, [&](const Index& at) {
    return If(at[0] > 0, Cast(DType::kBool, list[{at[0] - 1}]), Condition(false));
  });
  return Accumulate(op, marks, 0, Op::kAdd);
}

// The `count` positions after which `earlier`, from CountEarlier, rises.
Value Rises(Builder& op, Value earlier, Dim count) {
  return op.Update(Full(op, kInt64, {count}, 0), {earlier.dim(0) - 1}, [&](const Index& at, Value) {
    return Builder::Store{{earlier[at]}, at[0], earlier[at] < earlier[{at[0] + 1}]};
  });
}

Value TruePositions(Builder& op, Value flags) {
  const Dim length = flags.dim(0);
  const Expr total = Reduce(Op::kAdd, length, [&](Expr i) { return Cast(kInt64, flags[{i}]); });
  const Dim count = op.SizeOf(total, {0, length.range().high});
  return op.Composite(composite::TruePositions{flags},
                      [&] { return Values{Rises(op, CountEarlier(op, flags), count)}; })[0];
}

}  // namespace

Expr SortKey(Expr x) {
  if (x.dtype() == DType::kUInt64) return Cast(kInt64, x) ^ Lowest(kInt64);
  if (!IsFloat(x.dtype())) return Cast(kInt64, x);
  const Expr magnitude = Bitcast(x.dtype() == DType::kFloat64 ? kInt64 : DType::kInt32, Abs(x));
  const Expr key =
      Select(IsNan(x), Highest(magnitude.dtype()), Select(x < 0, -magnitude, magnitude));
  return Cast(kInt64, key);
}

Value NonZeroPositions(Builder& op, Value list) {
  // Those of a constant may be axes or a shape, whose length must be known now.
  if (!list.is_constant()) return TruePositions(op, Convert(op, list, DType::kBool));
  std::vector<Scalar> positions;
  for (int64_t i = 0; i < list.dim(0).constant_term(); ++i) {
    const Scalar element = Scalar::Read(list.dtype(), &list.bytes()[i * ByteSize(list.dtype())]);
    if (element.real() != 0) positions.push_back(Scalar::FromInteger(kInt64, i));
  }
  return Value::Constant(kInt64, {positions.size()}, positions);
}

Value NonZero(Builder& op, Value x) {
  const Value positions = NonZeroPositions(op, Reshape(op, x, {x.count()}));
  return op.Generate(kInt64, {x.rank(), positions.dim(0)}, [&](const Index& at) {
    const Index index = Unflatten(positions[{at[1]}], x.shape());
    Expr coordinate = 0;
    for (int axis = 0; axis < x.rank(); ++axis) {
      coordinate = If(Eq(at[0], axis), index[axis], coordinate);
    }
    return coordinate;
  });
}

Value Compress(Builder& op, Value x, Value keep, int64_t axis) {
  Expect(keep.rank() == 1, "expected a list for the condition, got ", keep.type());
  const Value in_range = Narrow(op, keep, 0, 0, Min(keep.dim(0), x.dim(axis)));
  return Pick(op, x, NonZeroPositions(op, in_range), axis);
}

Ranking TopK(Builder& op, Value x, Dim count, int64_t axis, bool greatest) {
  op.Require(count >= 0 && count <= x.dim(axis), "expected k from 0 to ", x.dim(axis), ", got ",
             count);
  const Shape others = x.shape().Without(axis);
  const Value keys = op.Generate(kInt64, {Product(others), x.dim(axis)}, [&](const Index& at) {
    const Expr key = SortKey(x[Unflatten(at[0], others).Inserting(axis, at[1])]);
    return greatest ? ~key : key;
  });
  const Value positions =
      MoveAxis(op, Reshape(op, op.Sort(keys, count), others.Then({count})), -1, axis);
  return {op.Generate(x.dtype(), positions.shape(),
                      [&](const Index& at) { return x[at.With(axis, positions[at])]; }),
          positions};
}

Distinct Unique(Builder& op, Value x, int64_t axis, UniqueOptions options) {
  const Dim length = x.dim(axis);
  const Dim width = Product(x.shape().Without(axis));
  const Value slices = Reshape(op, MoveAxis(op, x, axis, 0), {length, width});
  const Value keys = Map(op, slices, SortKey, kInt64);
  const Value compared = options.merges_nans ? keys : slices;
  const Value order =
      options.merges_only_neighbors ? Identical(op, length) : LexicographicOrder(op, keys);

  // In that order, equal slices form a run, and the first of each run came first in `x` too.
  const Value starts_run = op.Generate(DType::kBool, {length}, [&](const Index& at) {
    const Expr differs = Reduce(Op::kMaximum, width, [&](Expr k) {
      return Ne(compared[{order[at], k}], compared[{order[{at[0] - 1}], k}]);
    });
    return If(at[0] > 0, differs, Condition(true));
  });
  const Value earlier_runs = CountEarlier(op, starts_run);
  const Dim runs = op.SizeOf(earlier_runs[{length}], {0, length.range().high});
  const Value starts = Rises(op, earlier_runs, runs);
  Value first_positions = Pick(op, order, starts);
  Value counts = op.Generate(kInt64, {runs}, [&](const Index& at) {
    return If(at[0] + 1 < runs, starts[{at[0] + 1}], length) - starts[at];
  });
  Value inverse = Map(op, Invert(op, order), [&](Expr i) { return earlier_runs[{i + 1}] - 1; });

  if (!options.sorted) {
    const Value by_first = SortingOrder(op, runs, [&](Expr i) { return first_positions[{i}]; });
    first_positions = Pick(op, first_positions, by_first);
    counts = Pick(op, counts, by_first);
    inverse = Pick(op, Invert(op, by_first), inverse);
  }
  return {Pick(op, x, first_positions, axis), first_positions, inverse, counts};
}

}  // namespace limber
