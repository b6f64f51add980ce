#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "compiler/ir/graph.h"

namespace limber {

// `--last-position OUTPUT`. Slices each of these outputs to the last position of its axis 1. It is
// NarrowToDemand that then drops the work for the other positions.
absl::Status KeepLastPosition(Graph& graph, absl::Span<const std::string> outputs);

}  // namespace limber
