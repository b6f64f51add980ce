#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"

namespace limber {

// Reads what compiler/text/printer.h writes; a ";" also ends a line. Origins are comments, and so
// are lost. A constant without elements gets the numbers 1 to 7, over and over. It is for tests:
// the graph's syntax and types are checked, but not that its loads are in range.
absl::StatusOr<Graph> ParseGraph(std::string_view text);

}  // namespace limber
