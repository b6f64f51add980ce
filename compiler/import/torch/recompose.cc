#include "compiler/import/torch/recompose.h"

#include <algorithm>
#include <cmath>

#include "compiler/import/torch/dispatch.h"

namespace limber::torch_import {
namespace {

class Matcher {
 public:
  explicit Matcher(const FxGraph& graph) {
    for (const FxNode& node : graph.nodes) {
      if (node.outputs.size() == 1) producers_[node.outputs[0]] = &node;
    }
  }

  // The softmax in where(~(~(x == -inf)).any(dim, keepdim=True), 0, softmax(x, dim)).
  const FxNode* Match(const FxNode& where) const {
    if (where.target != "aten.where") return nullptr;
    const FxNode* softmax = Producer(&where, "other", "aten._softmax");
    const FxNode* zeros = Producer(&where, "self", "aten.full_like");
    const FxNode* any =
        Producer(Producer(&where, "condition", "aten.logical_not"), "self", "aten.any");
    const FxNode* masked = Producer(Producer(any, "self", "aten.logical_not"), "self", "aten.eq");
    const bool matches =
        softmax != nullptr && Producer(zeros, "self", "aten._softmax") == softmax &&
        masked != nullptr && Name(*masked, "self") == Name(*softmax, "self") &&
        Number(*zeros, "fill_value") == 0 && Number(*masked, "other") == -INFINITY &&
        Number(*any, "keepdim") == 1 && Number(*any, "dim") == Number(*softmax, "dim");
    return matches ? softmax : nullptr;
  }

 private:
  static std::string Name(const FxNode& node, std::string_view argument) {
    return node.Find(argument) == nullptr ? "" : node.Find(argument)->text;
  }

  // NaN, which equals nothing, if it is not a number.
  static double Number(const FxNode& node, std::string_view name) {
    const Argument* argument = node.Find(name);
    return argument != nullptr && argument->kind == Argument::Kind::kNumber
               ? argument->number.real()
               : NAN;
  }

  const FxNode* Producer(const FxNode* user, std::string_view argument,
                         std::string_view target) const {
    const auto found = user == nullptr ? producers_.end() : producers_.find(Name(*user, argument));
    return found != producers_.end() && found->second->target == target ? found->second : nullptr;
  }

  std::map<std::string, const FxNode*> producers_;
};

}  // namespace

void RecomposeSafeSoftmax(FxGraph& graph) {
  // Only without writes does a name stand for one value.
  auto writes = [&](const FxNode& node) {
    return WrappedGraph(node) || !WrittenArguments(graph, node).empty();
  };
  if (std::ranges::any_of(graph.nodes, writes)) return;
  const Matcher matcher(graph);
  for (FxNode& node : graph.nodes) {
    if (const FxNode* softmax = matcher.Match(node)) {
      node = {"aten._safe_softmax", "default", softmax->arguments, node.outputs};
    }
  }
}

}  // namespace limber::torch_import
