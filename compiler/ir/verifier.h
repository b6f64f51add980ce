#pragma once

#include "absl/status/status.h"
#include "compiler/ir/graph.h"

namespace limber {

// Checks what every pass may rely on and must keep: each value is defined once, before its uses and
// in their scope, and each node's parts agree in type and shape. A failure is a fault of Limber's.
absl::Status Verify(const Graph& graph);

}  // namespace limber
