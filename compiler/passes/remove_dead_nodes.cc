#include <algorithm>

#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

// It checks something, or may bind a symbol that sizes use even if no result is.
bool MustStay(const Node& node) {
  using namespace primitive;  // NOLINT(google-build-using-namespace)
  if (node.As<Composite>()) return std::ranges::any_of(node.regions[0].nodes, &MustStay);
  if (node.As<Alias>()) return !node.operands[0].type().is_tensor();
  if (const auto* call = node.As<StringCall>()) return call->operation.cuts();
  return node.As<Require>() || node.As<Read>() || node.As<SequenceAt>() || node.As<Concatenate>() ||
         !node.regions.empty();
}

void RemoveDead(Block& block, absl::flat_hash_set<Value>& live) {
  live.insert(block.results.begin(), block.results.end());
  for (auto node = block.nodes.end(); node != block.nodes.begin();) {
    --node;
    if (std::ranges::none_of(node->results, [&](Value result) { return live.contains(result); }) &&
        !MustStay(*node)) {
      node = block.nodes.erase(node);
      continue;
    }
    for (Block& region : node->regions) RemoveDead(region, live);
    for (Value used : OwnUses(*node)) live.insert(used);
  }
}

}  // namespace

void RemoveDeadNodes(Graph& graph) {
  absl::flat_hash_set<Value> live;
  RemoveDead(graph.body, live);
}

}  // namespace limber
