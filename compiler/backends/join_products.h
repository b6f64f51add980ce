#pragma once

#include "compiler/ir/graph.h"

namespace limber {

// Makes one call of successive products with the same left factor, such as Q, K and V, or a gate
// and what it gates. The threads then meet once for all of them, and each keeps its own epilogue.
void JoinProducts(Graph& graph);

}  // namespace limber
