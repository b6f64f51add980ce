#include "compiler/ops/reshaping.h"

#include <algorithm>
#include <optional>

#include "compiler/ops/movement.h"

namespace limber {
namespace {

// `target` with the input's size for each 0.
Shape CopyZeros(Value x, Shape target) {
  for (int axis = 0; axis < std::min(x.rank(), target.rank()); ++axis) {
    target[axis] = Select(Eq(target[axis], 0), x.dim(axis), target[axis]);
  }
  return target;
}

Dim ProductOfGiven(Shape target) {
  for (Dim& size : target) size = Select(Eq(size, -1), 1, Max(size, 0));
  return Product(target);
}

// The shape that `target` gives if its count of elements provably fits, whatever the sizes are.
std::optional<Shape> SolveSymbolically(Value x, Shape target) {
  const auto inferred = std::ranges::count(target, Dim(-1));
  const auto plain = std::ranges::count_if(target, [](Dim size) { return (size >= 0).proved(); });
  if (inferred > 1 || inferred + plain != target.rank()) return std::nullopt;
  const Dim given = ProductOfGiven(target);
  if (inferred == 0) return given == x.count() ? std::optional(target) : std::nullopt;
  const std::optional<Dim> rest = DivideExactly(x.count(), given);
  if (!rest || !(*rest >= 0).proved()) return std::nullopt;
  std::ranges::replace(target, Dim(-1), *rest);
  return target;
}

Shape SolveAtRunTime(Builder& op, Value x, const Shape& target, Shape shape) {
  Dim inferred = 0;
  for (Dim size : target) {
    op.Require(size >= -1, "expected sizes of -1 or more, got ", target);
    inferred += Eq(size, -1).value();
  }
  op.Require(inferred <= 1, "expected at most one size of -1, got ", target);
  const Dim given = ProductOfGiven(shape);
  op.Require(Eq(inferred, 0) || (given > 0 && Eq(x.count() % Max(given, 1), 0)), "cannot reshape ",
             x.shape(), " (", x.count(), " elements) to ", target);
  for (Dim& size : shape) size = Select(Eq(size, -1), x.count() / Max(given, 1), Max(size, 0));
  return shape;
}

// Taking a symbolic size at its word keeps it clean. That differs from copying the input's only if
// it is 0, so only for an empty tensor, which is refused if copying would have given another
// result.
void RequireSameMeaning(Builder& op, Value x, const Shape& literal) {
  const Shape copied = CopyZeros(x, literal);
  Condition differs(false);
  for (int axis = 0; axis < literal.rank(); ++axis) {
    if (copied[axis] != literal[axis])
      differs = differs || (Eq(literal[axis], 0) && x.dim(axis) > 0);
  }
  const Condition copied_is_empty = Eq(ProductOfGiven(copied), 0);
  const bool infers = std::ranges::count(literal, Dim(-1)) != 0;
  op.Require(!differs || (infers ? copied_is_empty : !copied_is_empty), "cannot reshape the empty ",
             x.shape(), " to ", literal, ", where a computed 0 would stand for the input's size; ",
             "export the model with allowzero=1");
}

}  // namespace

Value ReshapeInferring(Builder& op, Value x, const Shape& target, Zero zero) {
  Expect(target.rank() <= kMaxRank, "expected at most ", kMaxRank, " sizes, got ", target.rank());
  const Shape exact = zero == Zero::kInputSize ? CopyZeros(x, target) : target;
  if (const std::optional<Shape> shape = SolveSymbolically(x, exact)) return Reshape(op, x, *shape);

  Shape literal = target;
  for (int axis = 0; axis < target.rank(); ++axis) {
    if (target[axis] == 0) literal[axis] = exact[axis];
  }
  if (const std::optional<Shape> shape = SolveSymbolically(x, literal)) {
    RequireSameMeaning(op, x, literal);
    return Reshape(op, x, *shape);
  }
  return Reshape(op, x, SolveAtRunTime(op, x, target, exact));
}

Value Squeeze(Builder& op, Value x, const AxisChoice& axes) {
  if (const std::optional<Axes> fixed = axes.fixed()) return Squeeze(op, x, *fixed);
  Shape shape(x.rank() - axes.count(), 1);
  Dim kept = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Condition stays = !axes.Includes(axis);
    op.Require(stays || Eq(x.dim(axis), 1), "expected 1 on axis ", axis, " to squeeze, got ",
               x.shape());
    for (int to = 0; to < shape.rank(); ++to) {
      shape[to] = Select(stays && Eq(kept, to), x.dim(axis), shape[to]);
    }
    kept += stays.value();
  }
  return Reshape(op, x, shape);
}

Value Unsqueeze(Builder& op, Value x, const AxisChoice& axes) {
  if (const std::optional<Axes> fixed = axes.fixed()) return Unsqueeze(op, x, *fixed);
  Shape shape(x.rank() + axes.count(), 1);
  Dim kept = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const Condition is_old = !axes.Includes(axis);
    for (int from = 0; from < x.rank(); ++from) {
      shape[axis] = Select(is_old && Eq(kept, from), x.dim(from), shape[axis]);
    }
    kept += is_old.value();
  }
  return Reshape(op, x, shape);
}

}  // namespace limber
