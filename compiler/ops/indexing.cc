#include "compiler/ops/indexing.h"

#include <algorithm>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/running_total.h"

namespace limber {
namespace {

// Turns the elements of a tensor of indices into positions on one axis. Where the indices are
// constants or one size, they are checked once, as sizes, and not by the kernel.
class Positions {
 public:
  // The indices are every `stride`th element from `first`.
  Positions(Builder& op, Value indices, Dim size, int64_t first = 0, int64_t stride = 1)
      : op_(op), indices_(indices), size_(size) {
    Expect(IsInteger(indices.dtype()) && indices.dtype() != DType::kUInt64,
           "expected signed integer indices, got ", indices.type());
    if (const auto bounds = Bounds(first, stride)) {
      const auto [least, greatest] = *bounds;
      op.Require(greatest < size, "index ", greatest, kOutOfRange, size);
      op.Require(least >= -size, "index ", least, kOutOfRange, size);
      is_checked_ = true;
      may_be_negative_ = !(least >= 0).proved();
    } else {
      // A bad index reads position 0, so there has to be one.
      op.Require(size > 0 || Eq(indices.count(), 0), "every index", kOutOfRange, "0");
    }
  }

  Expr operator[](const Index& at) const {
    const Expr index = Cast(DType::kInt64, indices_[at]);
    return Checked(at, may_be_negative_ ? Select(index < 0, Min(index, 0) + size_, index) : index);
  }

  // The check is part of the position, so it would vanish with it: on an axis of size 1, or where
  // fusion finds that `source` does not vary along the axis. This puts it on the element too.
  Expr Guard(const Index& at, Expr element, Value source = {}) const {
    return size_ == 1 || (source && ElementOf(source) != nullptr) ? Checked(at, element) : element;
  }

 private:
  static constexpr std::string_view kOutOfRange = " is out of range for an axis of size ";

  Expr Checked(const Index& at, Expr result) const {
    if (is_checked_) return result;
    const Expr index = Cast(DType::kInt64, indices_[at]);
    return If(index >= Expr(-size_) && index < Expr(size_), result,
              op_.Fault(result.dtype(), "index ", index, kOutOfRange, size_));
  }

  std::optional<std::pair<Dim, Dim>> Bounds(int64_t first, int64_t stride) const {
    const int64_t count = indices_.count().constant().value_or(0);
    if (count == 0 || !indices_.is_tracked()) return std::nullopt;
    if (!indices_.is_constant()) {
      const std::optional<Expr> only =
          count == stride ? indices_.known_element(first) : std::nullopt;
      const std::optional<Dim> index = only ? only->size() : std::nullopt;
      return index ? std::optional(std::pair(*index, *index)) : std::nullopt;
    }
    const DType dtype = indices_.dtype();
    Range range{Range::kHighest, Range::kLowest};
    for (int64_t i = first; i < count; i += stride) {
      const int64_t index = Scalar::Read(dtype, &indices_.bytes()[i * ByteSize(dtype)]).integer();
      range = Hull(range, {index, index});
    }
    return std::pair<Dim, Dim>(range.low, range.high);
  }

  Builder& op_;
  Value indices_;
  Dim size_;
  bool is_checked_ = false;
  bool may_be_negative_ = true;
};

// The same for rows of coordinates, one for each of `sizes`.
class Coordinates {
 public:
  Coordinates(Builder& op, Value indices, const Shape& sizes) {
    op.Require(Eq(indices.dim(-1), sizes.rank()), "expected ", sizes.rank(),
               " coordinates on the last axis of the indices, got ", indices.shape());
    for (int axis = 0; axis < sizes.rank(); ++axis) {
      positions_.emplace_back(op, indices, sizes[axis], axis, sizes.rank());
    }
  }

  Index operator[](const Index& row) const {
    Index result;
    for (const Positions& axis : positions_) result.push_back(axis[row.Then({result.rank()})]);
    return result;
  }

  Expr Guard(const Index& row, Expr element, Value source = {}) const {
    for (size_t axis = 0; axis < positions_.size(); ++axis) {
      element = positions_[axis].Guard(row.Then({axis}), element, source);
    }
    return element;
  }

 private:
  std::vector<Positions> positions_;
};

void RequireSameShape(Builder& op, std::string_view what, const Shape& expected, const Shape& got) {
  Expect(expected.rank() == got.rank(), "expected ", what, " of rank ", expected.rank(), ", got ",
         got);
  for (int axis = 0; axis < got.rank(); ++axis) {
    op.Require(Eq(expected[axis], got[axis]), "expected ", what, " of shape ", expected, ", got ",
               got);
  }
}

void RequireWithin(Builder& op, Value indices, Value x, int64_t axis) {
  Expect(indices.rank() == x.rank(), "expected indices of rank ", x.rank(), ", got ",
         indices.type());
  for (int64_t other : OtherAxes({axis}, x.rank())) {
    op.Require(indices.dim(other) <= x.dim(other), "expected indices no larger than ", x.shape(),
               " but on axis ", axis, ", got ", indices.shape());
  }
}

Builder::Store Combined(Value current, const Index& position, Expr update,
                        std::optional<Op> combine) {
  if (!combine) return {position, update};
  if (update.dtype() == DType::kBool) {
    combine = combine == Op::kAdd || combine == Op::kMaximum ? Op::kOr : Op::kAnd;
  }
  return {position, Apply(*combine, {current[position], Cast(current.dtype(), update)})};
}

// Up to `terms` updates may meet in one element.
Value Scatter(Builder& op, Value x, const Shape& domain, Dim terms, std::optional<Op> combine,
              absl::FunctionRef<Builder::Store(const Index&, Value)> step) {
  // Widening all of `x` for a few updates is slow, so that is left for longer sums.
  constexpr int64_t kSparseBelow = 8;
  const int64_t most = x.dtype() == DType::kFloat32 ? kMaxPlainTerms : 1;
  const Condition is_long =
      terms > kSparseBelow * most || (terms > most && Product(domain) >= x.count() / kSparseBelow);
  const Condition rounds(combine == Op::kAdd || combine == Op::kMultiply);
  return InRunningType(op, x.dtype(), rounds && is_long, [&](DType dtype) {
    return Convert(op, op.Update(Convert(op, x, dtype), domain, step), x.dtype());
  });
}

}  // namespace

Value Gather(Builder& op, Value x, Value indices, int64_t axis) {
  axis = NormalizeAxis(axis, x.rank());
  const Positions positions(op, indices, x.dim(axis));
  const Shape shape = x.shape().Before(axis).Then(indices.shape()).Then(x.shape().From(axis + 1));
  return op.Generate(x.dtype(), shape, [&](const Index& at) {
    const Index pick = at.From(axis).Before(indices.rank());
    const Index from = at.Before(axis).Then({positions[pick]}).Then(at.From(axis + pick.rank()));
    return positions.Guard(pick, x[from], x);
  });
}

Value GatherElements(Builder& op, Value x, Value indices, int64_t axis) {
  RequireWithin(op, indices, x, axis);
  const Positions positions(op, indices, x.dim(axis));
  return op.Generate(x.dtype(), indices.shape(), [&](const Index& at) {
    return positions.Guard(at, x[at.With(axis, positions[at])], x);
  });
}

Value GatherNd(Builder& op, Value x, Value indices, int depth, int batch_rank) {
  Expect(batch_rank >= 0 && batch_rank < indices.rank() && batch_rank + depth <= x.rank(),
         "cannot index ", depth, " axes of ", x.type(), " after ", batch_rank, " batch axes with ",
         indices.type());
  RequireSameShape(op, "a batch", x.shape().Before(batch_rank), indices.shape().Before(batch_rank));
  const Coordinates coordinates(op, indices, x.shape().From(batch_rank).Before(depth));
  const Shape rows = indices.shape().Before(-1);
  return op.Generate(
      x.dtype(), rows.Then(x.shape().From(batch_rank + depth)), [&](const Index& at) {
        const Index row = at.Before(rows.rank());
        const Index from = at.Before(batch_rank).Then(coordinates[row]).Then(at.From(row.rank()));
        return coordinates.Guard(row, x[from], x);
      });
}

Value ScatterElements(Builder& op, Value x, Value indices, Value updates, int64_t axis,
                      std::optional<Op> combine) {
  ExpectSameType(x, updates);
  RequireWithin(op, indices, x, axis);
  RequireSameShape(op, "updates", indices.shape(), updates.shape());
  const Positions positions(op, indices, x.dim(axis));
  return Scatter(op, x, indices.shape(), indices.dim(axis), combine,
                 [&](const Index& at, Value current) {
                   return Combined(current, at.With(axis, positions[at]),
                                   positions.Guard(at, updates[at]), combine);
                 });
}

Value ScatterNd(Builder& op, Value x, Value indices, Value updates, std::optional<Op> combine) {
  ExpectSameType(x, updates);
  const Shape rows = indices.shape().Before(-1);
  const int depth = rows.rank() + x.rank() - updates.rank();
  Expect(depth >= 0 && depth <= x.rank(), "the rank of the updates ", updates.type(),
         " does not fit ", x.type(), " and the indices ", indices.type());
  const Shape domain = rows.Then(x.shape().From(depth));
  RequireSameShape(op, "updates", domain, updates.shape());
  const Coordinates coordinates(op, indices, x.shape().Before(depth));
  return Scatter(op, x, domain, Product(rows), combine, [&](const Index& at, Value current) {
    const Index row = at.Before(rows.rank());
    return Combined(current, coordinates[row].Then(at.From(row.rank())),
                    coordinates.Guard(row, updates[at]), combine);
  });
}

Value WriteRows(Builder& op, Value cache, Value rows, Value starts, int64_t axis, bool circular) {
  ExpectSameType(cache, rows);
  Expect(NormalizeAxis(axis, cache.rank()) != 0, "expected an axis other than the batch's");
  const Dim capacity = cache.dim(axis);
  const Dim length = rows.dim(axis);
  RequireSameShape(op, "an update", cache.shape().With(axis, length), rows.shape());
  op.Require(length <= capacity, "cannot write ", length, " rows into a cache of ", capacity);
  if (starts) RequireSameShape(op, "write indices", {cache.dim(0)}, starts.shape());
  auto first_row = [&](Expr batch) {
    if (!starts) return Expr(0);
    const Expr start = Cast(DType::kInt64, starts[{batch}]);
    if (circular) return FloorModulo(start, capacity);
    return If(start >= 0 && start <= Expr(capacity - length), start,
              op.Fault(DType::kInt64, "cannot write ", length, " rows at ", start,
                       " into a cache of ", capacity));
  };
  return op.Update(cache, rows.shape(), [&](const Index& at, Value) {
    const Expr row = first_row(at[0]) + at[axis];
    return Builder::Store{at.With(axis, circular ? row % capacity : row), rows[at]};
  });
}

}  // namespace limber
