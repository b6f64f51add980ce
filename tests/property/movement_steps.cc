#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/scan.h"
#include "compiler/ops/selection.h"
#include "tests/property/graph_maker.h"

namespace limber {
namespace {

using enum DType;

Axes Shuffled(GraphMaker& make, int rank) {
  Axes order = AxisRange(0, rank);
  for (int axis = 1; axis < rank; ++axis) std::swap(order[axis], order[make.Below(axis + 1)]);
  return order;
}

Value Permute(GraphMaker& make, Value x) {
  return Transpose(make.op(), x, Shuffled(make, x.rank()));
}

Value MergeAxes(GraphMaker& make, Value x) {
  return make.WithRank(x, static_cast<int>(make.Between(1, x.rank() - 1)));
}

Value SplitAxis(GraphMaker& make, Value x) {
  const int64_t axis = make.AnyAxis(x);
  Shape divisors = {1};
  for (Dim divisor : {Dim(2), Dim(3), Dim(4), Dim(8), make.FreeSize(), make.FreeSize()}) {
    if (DivideExactly(x.dim(axis), divisor)) divisors.insert(divisors.end(), 3, divisor);
  }
  const Dim divisor = make.OneOf(divisors);
  const Shape rest = x.shape().With(axis, DivideExactly(x.dim(axis), divisor).value_or(0));
  return Reshape(make.op(), x, rest.Inserting(axis + make.Below(2), divisor));
}

// No axis keeps its stride, so nothing cancels.
Value Scramble(GraphMaker& make, Value x) {
  return Reshape(make.op(), x, x.shape().Pick(Shuffled(make, x.rank())));
}

Value Broadcast(GraphMaker& make, Value x) {
  const int64_t axis = make.Between(0, x.rank());
  const Value thin = Unsqueeze(make.op(), x, {axis});
  return Expand(make.op(), thin, thin.shape().With(axis, make.OneIn(2) ? 3 : make.FreeSize()));
}

Value Slice(GraphMaker& make, Value x) {
  const int64_t axis = make.AnyAxis(x);
  const Dim size = x.dim(axis);
  const int64_t step = make.OneOf({1, 1, 1, 2, 3});
  const Dim skipped = Min(make.OneOf<Dim>({0, 1, 2, size / 2, make.FreeSize()}), size);
  const Dim count = CeilDivide(size - skipped, step);
  if (make.OneIn(4)) return Narrow(make.op(), x, axis, size - 1 - skipped, count, -step);
  return Narrow(make.op(), x, axis, make.OneIn(3) ? 0 : skipped, count, step);
}

Value Repeat(GraphMaker& make, Value x) {
  const int64_t axis = make.AnyAxis(x);
  const int64_t times = make.Between(2, 3);
  return make.op().Generate(
      x.dtype(), x.shape().With(axis, x.dim(axis) * times), [&](const Index& at) {
        return x[at.With(axis, make.OneIn(2) ? at[axis] % x.dim(axis) : at[axis] / times)];
      });
}

Value Join(GraphMaker& make, Value x) {
  const int64_t axis = make.AnyAxis(x);
  Values parts = {x};
  for (int64_t more = make.Between(1, 2); more > 0; --more) {
    const Dim size = make.OneOf({x.dim(axis), Dim(1), make.AnySize()});
    parts.insert(parts.begin() + make.Below(2), make.Tensor(x.dtype(), x.shape().With(axis, size)));
  }
  return Concat(make.op(), parts, axis);
}

Value Pad(GraphMaker& make, Value x) {
  const int64_t axis = make.AnyAxis(x);
  const Dim size = x.dim(axis);
  const Dim before = make.OneIn(5) ? make.FreeSize() : make.Between(0, 3);
  const Shape shape = x.shape().With(axis, before + size + make.Between(0, 3));
  return make.op().Generate(x.dtype(), shape, [&](const Index& at) {
    const Expr from = at[axis] - before;
    const Scalar filler = make.Modest(x.dtype());
    if (make.OneIn(3)) return If(size > 0, x[at.With(axis, Clamp(from, 0, size - 1))], filler);
    return If(from >= 0 && from < size, x[at.With(axis, from)], filler);
  });
}

// As rotary embeddings do.
Value SwapHalves(GraphMaker& make, Value x) {
  const Dim half = x.dim(-1) / 2;
  const Value first = Narrow(make.op(), x, -1, 0, half);
  return Concat(make.op(), {Narrow(make.op(), x, -1, half, x.dim(-1) - half), first}, -1);
}

// Whatever checks indices is an output, and has a say in every element.
Value Checked(GraphMaker& make, Value result) {
  make.Keep(result);
  return result;
}

Value Take(GraphMaker& make, Value x) {
  const int64_t axis = make.AnyAxis(x);
  Shape shape(make.Below(3));
  for (Dim& size : shape) size = make.OneIn(2) ? Dim(3) : make.FreeSize();
  return Checked(make, Gather(make.op(), x, make.Indices(shape, x.dim(axis)), axis));
}

Value TakeElements(GraphMaker& make, Value x) {
  const int64_t axis = make.AnyAxis(x);
  const Value indices = make.Indices(x.shape().With(axis, make.AnySize()), x.dim(axis));
  return Checked(make, GatherElements(make.op(), x, indices, axis));
}

// Its indices are always valid, so it may be fused into anything.
Value Embed(GraphMaker& make, Value x) {
  const Value table = make.Weights(kFloat32, {5, make.OneOf({4, 16, 17})});
  const Value rows = Map(
      make.op(), make.Exact(x), [](Expr row) { return Clamp(Cast(kInt64, row), -5, 4); }, kInt64);
  return Gather(make.op(), table, rows, 0);
}

std::optional<Op> AnyCombination(GraphMaker& make, Value x) {
  if (x.dtype() == kBool || make.OneIn(2)) return std::nullopt;
  return make.OneOf({Op::kAdd, Op::kMaximum});
}

Value Scatter(GraphMaker& make, Value x) {
  const int64_t axis = make.AnyAxis(x);
  const Shape shape = x.shape().With(axis, make.AnySize());
  const Value indices = make.Indices(shape, x.dim(axis));
  const Value updates = make.Tensor(x.dtype(), shape);
  return Checked(make,
                 ScatterElements(make.op(), x, indices, updates, axis, AnyCombination(make, x)));
}

Value ScatterRows(GraphMaker& make, Value x) {
  const Dim count = make.AnySize();
  const Value indices = make.Indices({count, 1}, x.dim(0));
  const Value updates = make.Tensor(x.dtype(), x.shape().With(0, count));
  return Checked(make, ScatterNd(make.op(), x, indices, updates, AnyCombination(make, x)));
}

// Overwrites part of `x` with its own old elements, its new ones or others, as a cache is.
Value Overwrite(GraphMaker& make, Value x) {
  const int64_t axis = make.AnyAxis(x);
  const Dim shift = Min(make.OneOf<Dim>({0, 1, 9, x.dim(axis) / 2}), x.dim(axis));
  const Shape domain = x.shape().With(axis, x.dim(axis) - shift);
  const Value other = make.Tensor(x.dtype(), domain);
  const Value guard = make.OneIn(3) ? make.Exact(make.Tensor(kBool, domain)) : Value();
  return make.op().Update(x, domain, [&](const Index& at, Value current) {
    return Builder::Store{at.With(axis, at[axis] + shift),
                          make.OneOf({x, current, other, other})[at],
                          guard ? guard[at] : Condition(true)};
  });
}

Value Scan(GraphMaker& make, Value x) {
  if (x.dtype() == kBool) x = Convert(make.op(), x, kInt32);
  return Accumulate(make.op(), x, make.AnyAxis(x), make.OneOf({Op::kAdd, Op::kMaximum}),
                    {.exclusive = make.OneIn(3), .reverse = make.OneIn(3)});
}

Value Rank(GraphMaker& make, Value x) {
  const int64_t axis = make.AnyAxis(x);
  const Dim count = make.OneIn(2) ? x.dim(axis) : Min(make.AnySize(), x.dim(axis));
  const Ranking ranking = TopK(make.op(), make.Exact(x), count, axis, make.OneIn(2));
  make.Remember(ranking.positions);
  return ranking.values;
}

}  // namespace

std::vector<Step> MovementSteps() {
  return {
      {"transpose", 7, 2, Permute},
      {"merge axes", 3, 2, MergeAxes},
      {"split axis", 4, 1, SplitAxis},
      {"scramble", 2, 2, Scramble},
      {"broadcast", 2, 0, Broadcast},
      {"slice", 5, 1, Slice},
      {"repeat", 2, 1, Repeat},
      {"concat", 4, 1, Join},
      {"pad", 3, 1, Pad},
      {"swap halves", 1, 1, SwapHalves},
      {"gather", 2, 1, Take},
      {"gather elements", 1, 1, TakeElements},
      {"embed", 1, 0, Embed},
      {"scatter", 1, 1, Scatter},
      {"scatter rows", 1, 1, ScatterRows},
      {"overwrite", 3, 1, Overwrite},
      {"scan", 2, 1, Scan},
      {"top k", 2, 1, Rank},
  };
}

}  // namespace limber
