#pragma once

#include "absl/functional/function_ref.h"
#include "compiler/ir/graph.h"

namespace limber {

// Offers each eligible call to the eligible one before it, if it can move up that far. `absorb`
// takes its arguments in, or returns false. Its results and its origins then follow.
void MergeCalls(Block& block, absl::FunctionRef<bool(const primitive::Call&)> is_eligible,
                absl::FunctionRef<bool(Node& first, Node& next)> absorb);

}  // namespace limber
