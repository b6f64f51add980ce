#pragma once

#include "compiler/ir/graph.h"

namespace limber {

// Puts each kernel on the GPU, unless it has no form there or only works out a size from a few
// numbers, and adds the Transfers that this takes.
void PlaceOnGpu(Graph& graph);

}  // namespace limber
