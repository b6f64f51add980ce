#include "compiler/text/test_matchers.h"

#include <ostream>

#include "compiler/text/parser.h"
#include "compiler/text/printer.h"

namespace limber {
namespace {

std::string Normalize(std::string_view text) { return Print(GraphOf(text), {.anonymous = true}); }

class GraphMatcher {
 public:
  using is_gtest_matcher = void;

  explicit GraphMatcher(std::string_view text) : expected_(Normalize(text)) {}

  bool MatchAndExplain(const std::string& text, std::ostream* explanation) const {
    if (explanation != nullptr) *explanation << "which is\n" << text;
    return Normalize(text) == expected_;
  }
  void DescribeTo(std::ostream* out) const { *out << "is\n" << expected_; }
  void DescribeNegationTo(std::ostream* out) const { *out << "is not\n" << expected_; }

 private:
  std::string expected_;
};

}  // namespace

Graph GraphOf(std::string_view text) {
  absl::StatusOr<Graph> graph = ParseGraph(text);
  if (graph.ok()) return *std::move(graph);
  ADD_FAILURE() << graph.status().message() << " in\n" << text;
  return {};
}

std::string RunOnText(absl::FunctionRef<void(Graph&)> pass, std::string_view text) {
  Graph graph = GraphOf(text);
  pass(graph);
  return Print(graph);
}

testing::Matcher<std::string> IsGraph(std::string_view expected) { return GraphMatcher(expected); }

}  // namespace limber
