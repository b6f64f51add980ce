#include "compiler/ops/suppression.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/selection.h"

namespace limber {
namespace {

Expr Overlap(Value corners, Expr problem, Expr a, Expr b) {
  Expr intersection = 1;
  Expr area_a = 1;
  Expr area_b = 1;
  for (int axis = 0; axis < 2; ++axis) {
    auto low = [&](Expr box) { return corners[{problem, axis, box}]; };
    auto high = [&](Expr box) { return corners[{problem, axis + 2, box}]; };
    intersection = intersection * Max(Min(high(a), high(b)) - Max(low(a), low(b)), 0);
    area_a = area_a * (high(a) - low(a));
    area_b = area_b * (high(b) - low(b));
  }
  return intersection / (area_a + area_b - intersection);
}

Value Suppress(Builder& op, Value corners, Value candidates, Value threshold, Dim limit) {
  const Dim problems = corners.dim(0);
  const Dim boxes = corners.dim(2);
  auto decide = [&](const Index& at, Value kept) -> Builder::Store {
    const Expr box = at[0];
    const Expr problem = at[1];
    // A kept box counts as one towards the limit, or as all of it if it overlaps this one.
    const Expr taken = Reduce(Op::kAdd, boxes, [&](Expr other) {
      const Expr overlaps = Overlap(corners, problem, box, other) > threshold[{}];
      return Select(kept[{problem, other}], Select(overlaps, limit, 1), 0);
    });
    return {{problem, box}, taken < limit, box < candidates[{problem}]};
  };
  return op.Composite(composite::Suppression{corners, candidates, threshold, limit}, [&] {
    const Value none = Full(op, DType::kBool, {problems, boxes}, 0);
    return Values{op.Update(none, {boxes, problems}, decide)};
  })[0];
}

}  // namespace

Value NonMaxSuppression(Builder& op, Value boxes, Value scores, const SuppressionOptions& options) {
  ExpectFloat(boxes);
  ExpectFloat(scores);
  Expect(scores.rank() == 3, "expected scores of [batch, classes, boxes], got ", scores.type());
  const Dim count = scores.dim(2);
  RequireShape(op, "boxes", boxes, {scores.dim(0), count, 4});
  const Shape classes = scores.shape().Before(2);
  const Dim problems = Product(classes);
  const Value rows = Reshape(op, scores, {problems, count});

  auto is_candidate = [&](const Index& at) -> Expr {
    if (!options.score_above) return Condition(true);
    return rows[at] > Cast(ComputeType(rows.dtype()), *options.score_above);
  };
  const Value candidates = op.Generate(DType::kInt64, {problems}, [&](const Index& at) -> Expr {
    if (!options.score_above) return count;
    return Reduce(Op::kAdd, count,
                  [&](Expr box) { return Cast(DType::kInt64, is_candidate({at[0], box})); });
  });
  const Value keys = op.Generate(DType::kInt64, rows.shape(), [&](const Index& at) {
    return Select(is_candidate(at), ~SortKey(rows[at]), Highest(DType::kInt64));
  });
  const Value order = op.Sort(keys, count);

  const DType real = ComputeType(boxes.dtype());
  const Value corners = op.Generate(real, {problems, 4, count}, [&](const Index& at) {
    const Index box = {Unflatten(at[0], classes)[0], order[{at[0], at[2]}]};
    const Expr a = boxes[box.Then({at[1] % 2})];
    const Expr b = boxes[box.Then({at[1] % 2 + 2})];
    return options.centered ? Select(at[1] < 2, a - b / 2, a + b / 2)
                            : Select(at[1] < 2, Min(a, b), Max(a, b));
  });
  const Value kept = Suppress(op, corners, candidates, Full(op, real, {}, options.max_overlap),
                              Clamp(options.limit, 0, count));

  const Value found = NonZero(op, kept);
  return op.Generate(DType::kInt64, {found.dim(1), 3}, [&](const Index& at) {
    const Expr problem = found[{0, at[0]}];
    const Index owner = Unflatten(problem, classes);
    return Select(Eq(at[1], 2), order[{problem, found[{1, at[0]}]}],
                  Select(Eq(at[1], 0), owner[0], owner[1]));
  });
}

}  // namespace limber
