#pragma once

#include "compiler/ir/builder.h"

namespace limber {

// Lets a recurrence that only knows of lengths skip any steps: those that a mask keeps are moved to
// the front of their sequence, and the outputs are moved back.
class MaskedSteps {
 public:
  // `mask` is bool[batch, steps].
  MaskedSteps(Builder& op, Value mask);

  // How many steps each sequence keeps.
  Value lengths() const { return lengths_; }

  // From [batch, steps, ...] to [steps, batch, ...], with the kept steps first.
  Value Pack(Builder& op, Value x) const;

  // The inverse. A skipped step gives 0 if `zero_skipped`, and else the last kept step's output, or
  // 0 if there is none yet.
  Value Unpack(Builder& op, Value packed, bool zero_skipped) const;

 private:
  Value mask_;
  Value lengths_;
};

}  // namespace limber
