#pragma once

#include <optional>

#include "compiler/ir/builder.h"

namespace limber {

// A list of axes that may be known only at run time. It is checked to be in range and distinct.
class AxisChoice {
 public:
  AxisChoice(Builder& op, const Shape& axes, int rank);

  int count() const { return axes_.rank(); }
  // Each counted from the front, if all are known now.
  std::optional<Axes> fixed() const;
  Condition Includes(int axis) const;

  // From a value for each chosen axis to one for every axis, taking the rest from `otherwise`.
  Shape Spread(const Shape& values, Shape otherwise) const;

 private:
  Shape axes_;
};

}  // namespace limber
