#include "compiler/ir/per_axis.h"

#include <algorithm>

#include "compiler/ir/model_error.h"

namespace limber {

int NormalizeAxis(int64_t axis, int64_t rank) {
  Expect(-rank <= axis && axis < rank, "axis ", axis, " is out of range for rank ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Axes AxisRange(int64_t begin, int64_t end) {
  Axes axes;
  for (int64_t axis = begin; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

Axes NormalizeAxes(const Axes& axes, int64_t rank) {
  Axes normalized;
  for (int64_t given : axes) {
    const int axis = NormalizeAxis(given, rank);
    Expect(std::ranges::count(normalized, axis) == 0, "axis ", axis, " is named twice");
    normalized.push_back(axis);
  }
  return normalized;
}

Axes OtherAxes(const Axes& axes, int64_t rank) {
  Axes others = AxisRange(0, rank);
  for (int64_t axis : NormalizeAxes(axes, rank)) std::erase(others, axis);
  return others;
}

Axes InversePermutation(const Axes& permutation) {
  const Axes normalized = NormalizeAxes(permutation, permutation.rank());
  Axes inverse = normalized;
  for (int axis = 0; axis < normalized.rank(); ++axis) inverse[normalized[axis]] = axis;
  return inverse;
}

}  // namespace limber
