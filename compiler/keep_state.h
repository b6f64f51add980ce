#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "compiler/ir/graph.h"

namespace limber {

// `--state OUTPUT=INPUT`. A `*` in each stands for the same text.
struct StatePattern {
  std::string output;
  std::string input;
};

bool BecomesState(std::string_view output, absl::Span<const StatePattern> patterns);

// Takes each pair of an output and an input out of the signature, and makes it a state.
absl::Status KeepState(Graph& graph, absl::Span<const StatePattern> patterns);

}  // namespace limber
