#pragma once

#include "compiler/ir/builder.h"

namespace limber {

// [rows, targets] in the type of the leaves: those that each row reaches, combined by kAdd,
// kMinimum or kMaximum. No walk may pass more than `depth` splits.
Value WalkForest(Builder& op, const composite::Forest& forest, int64_t depth, int64_t targets,
                 Op combine);

}  // namespace limber
