#pragma once

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "compiler/ir/graph.h"
#include "gmock/gmock.h"

// For testing a pass text in, text out. A text that does not parse fails the test.
namespace limber {

Graph GraphOf(std::string_view text);

// The text of the graph after `pass`.
std::string RunOnText(absl::FunctionRef<void(Graph&)> pass, std::string_view text);

// Matches the text of the same graph, whatever its names, comments and layout.
testing::Matcher<std::string> IsGraph(std::string_view expected);

}  // namespace limber
