#pragma once

#include <string>

#include "absl/status/status.h"
#include "compiler/ir/graph.h"

namespace limber {

// `--skip-padding MASK`. Each output that has a row for each position of each sequence becomes 0
// where that input is. It is PackLiveRows that then drops the work for those rows.
absl::Status ZeroPadding(Graph& graph, const std::string& name);

}  // namespace limber
