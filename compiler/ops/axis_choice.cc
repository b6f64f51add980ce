#include "compiler/ops/axis_choice.h"

namespace limber {

AxisChoice::AxisChoice(Builder& op, const Shape& axes, int rank) {
  Expect(axes.rank() <= rank, "expected at most ", rank, " axes, got ", axes.rank());
  for (Dim given : axes) {
    op.Require(given >= -rank && given < rank, "axis ", given, " is out of range for rank ", rank);
    const Dim axis = Select(given < 0, Min(given, 0) + rank, given);
    for (Dim earlier : axes_) op.Require(Ne(axis, earlier), "axis ", axis, " is named twice");
    axes_.push_back(axis);
  }
}

std::optional<Axes> AxisChoice::fixed() const {
  Axes axes;
  for (Dim axis : axes_) {
    if (!axis.constant()) return std::nullopt;
    axes.push_back(axis.constant_term());
  }
  return axes;
}

Condition AxisChoice::Includes(int axis) const {
  Condition included(false);
  for (Dim chosen : axes_) included = included || Eq(chosen, axis);
  return included;
}

Shape AxisChoice::Spread(const Shape& values, Shape otherwise) const {
  Expect(values.rank() == count(), "expected a value for each of ", count(), " axes, got ",
         values.rank());
  for (int axis = 0; axis < otherwise.rank(); ++axis) {
    for (int i = 0; i < count(); ++i) {
      otherwise[axis] = Select(Eq(axes_[i], axis), values[i], otherwise[axis]);
    }
  }
  return otherwise;
}

}  // namespace limber
