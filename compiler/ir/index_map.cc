#include "compiler/ir/index_map.h"

#include <optional>

#include "compiler/ir/model_error.h"
#include "compiler/ir/rewrite.h"

namespace limber {
namespace {

// The lengths of the shortest prefixes with the same number of elements; at worst, of everything.
std::pair<int, int> FirstGroup(const Shape& a, const Shape& b) {
  Dim a_count = 1;
  for (int i = 0; i < a.rank(); ++i) {
    a_count *= a[i];
    Dim b_count = 1;
    for (int j = 0; j < b.rank(); ++j) {
      b_count *= b[j];
      if (a_count == b_count) return {i + 1, j + 1};
    }
  }
  return {a.rank(), b.rank()};
}

}  // namespace

Shape LoopVariables(const Shape& shape) {
  Shape variables;
  for (int axis = 0; axis < shape.rank(); ++axis)
    variables.push_back(Dim::Index(axis, shape[axis]));
  return variables;
}

Index ToIndex(const Shape& sizes) { return Index(sizes.begin(), sizes.end()); }

Expr ElementAt(Expr element, const Shape& shape, const Index& at) {
  return Substitute(element, LoopVariables(shape), at);
}

Expr Flatten(const Index& at, const Shape& shape) {
  // Sizes are summed apart from indices that come from data, so that they can still cancel.
  Dim sizes = 0;
  Expr data = Dim(0);
  Dim stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (const std::optional<Dim> size = at[axis].size()) {
      sizes += *size * stride;
    } else {
      data = at[axis] * stride + data;
    }
    stride *= shape[axis];
  }
  return data.size() == 0 ? Recombine(sizes) : data + Recombine(sizes);
}

Index Unflatten(Expr position, const Shape& shape) {
  Index at(shape.size(), Dim(0));
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (Product(shape.Before(axis)) == 1) return at.With(axis, position);
    const std::optional<Dim> size = position.size();
    at[axis] = size ? *size % shape[axis] : position % shape[axis];
    position = size ? *size / shape[axis] : position / shape[axis];
  }
  return at;
}

Index ReshapeIndex(const Index& at, const Shape& from, const Shape& to) {
  if (to.empty() || Product(from) == 0 || Product(to) == 0) return Index(to.rank(), Dim(0));
  if (to[0] == 1) return ReshapeIndex(at, from, to.From(1)).Inserting(0, Dim(0));
  if (!from.empty() && from[0] == 1) return ReshapeIndex(at.From(1), from.From(1), to);
  const auto [i, j] = FirstGroup(from, to);
  if (i == from.rank() && i > 1 && j > 1 && from[-1] == to[-1]) {
    return ReshapeIndex(at.Before(-1), from.Before(-1), to.Before(-1)).Then({at[-1]});
  }
  // Channels that are cut into groups: the group then follows from the channel alone.
  if (const std::optional<Dim> each = DivideExactly(from[0], to[0]);
      each && i > 1 && j > 1 && each->constant() > 1) {
    const Shape halves = {to[0], *each};
    return ReshapeIndex(Unflatten(at[0], halves).Then(at.From(1)), halves.Then(from.From(1)), to);
  }
  return Unflatten(Flatten(at.Before(i), from.Before(i)), to.Before(j))
      .Then(ReshapeIndex(at.From(i), from.From(i), to.From(j)));
}

Index BroadcastIndex(const Index& at, const Shape& from, const Shape& to) {
  Expect(to.rank() <= from.rank(), "cannot broadcast ", to, " to ", from);
  Index result;
  for (int axis = -to.rank(); axis < 0; ++axis) {
    // Where the sizes may differ, the stride is 0 or 1 as the run decides.
    // It is one atom, since along a chain of broadcasts `1 - (size == 1)` would multiply out.
    result.push_back(to[axis] == from[axis] ? at[axis] : at[axis] * (to[axis] > 1).value());
  }
  return result;
}

bool ReadsInOrder(Expr load, const Shape& shape) {
  return load.op() == Op::kLoad && load.tensor().count() == Product(shape) &&
         Flatten(Index(load.operands().begin(), load.operands().end()), load.tensor().shape()) ==
             Flatten(LoopIndex(shape), shape);
}

}  // namespace limber
