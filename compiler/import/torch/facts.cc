#include "compiler/import/torch/facts.h"

#include <algorithm>

namespace limber::torch_import {

void Facts::Assume(Condition condition) {
  // Each question tries every fact. Forgetting one only costs a clamp.
  constexpr size_t kMaxFacts = 256;
  auto add = [&](Dim slack) {
    if (non_negative_.size() < kMaxFacts && std::ranges::count(non_negative_, slack) == 0) {
      non_negative_.push_back(slack);
    }
  };
  const Dim claim = condition.value();
  const Dim denied = (!condition).value();
  if (claim.Is(ShapeOpcode::kMinimum)) {
    for (Dim part : claim.operands()) Assume(Condition(part));
  } else if (claim.Is(ShapeOpcode::kEqual)) {
    add(claim.operands()[0] - claim.operands()[1]);
    add(claim.operands()[1] - claim.operands()[0]);
  } else if (claim.Is(ShapeOpcode::kLess)) {
    add(claim.operands()[1] - claim.operands()[0] - 1);
  } else if (denied.Is(ShapeOpcode::kLess)) {
    add(denied.operands()[0] - denied.operands()[1]);
  }
}

bool Facts::AtMost(Dim a, Dim b) const {
  if ((a <= b).proved()) return true;
  return std::ranges::any_of(non_negative_,
                             [&](Dim slack) { return (b - a - slack >= 0).proved(); });
}

}  // namespace limber::torch_import
