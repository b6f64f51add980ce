#include "compiler/import/onnx/unsupported.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/strings/str_cat.h"

namespace limber::onnx_import {
namespace {

constexpr size_t kMaxNodesListed = 5;

using StepsByOperator = std::map<std::string, std::vector<const Step*>>;

void Collect(const Subgraph& graph, StepsByOperator& missing) {
  for (const Step& step : graph.steps) {
    if (step.kind == Step::Kind::kOperator && OperatorOf(step) == nullptr) {
      const std::string& domain = step.node->domain();
      missing[(IsDefaultDomain(domain) ? "" : domain + ".") + step.node->op_type()].push_back(
          &step);
    }
    for (const Subgraph& subgraph : step.subgraphs) Collect(subgraph, missing);
  }
}

}  // namespace

const OnnxOperator* OperatorOf(const Step& step) {
  return FindOnnxOperator(step.node->op_type(), CanonicalDomain(step.node->domain()));
}

std::string ListUnsupportedOperators(const Subgraph& graph) {
  StepsByOperator missing;
  Collect(graph, missing);
  if (missing.empty()) return "";
  std::string text = "the model uses operators that are not supported:";
  for (const auto& [name, steps] : missing) {
    absl::StrAppend(&text, "\n  ", name);
    const size_t listed = std::min(steps.size(), kMaxNodesListed);
    for (size_t i = 0; i < listed; ++i) {
      absl::StrAppend(&text, i == 0 ? ": " : ", ", Describe(*steps[i]));
    }
    if (listed < steps.size()) absl::StrAppend(&text, " and ", steps.size() - listed, " more");
  }
  return text;
}

}  // namespace limber::onnx_import
