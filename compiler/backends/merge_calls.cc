#include "compiler/backends/merge_calls.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"

namespace limber {
namespace {

using primitive::Call;

// Sizes are checked before any kernel of their stretch runs, so a call may move up past these.
bool CanBePassed(const Node& node) {
  return node.As<primitive::Generate>() || node.As<primitive::Update>() ||
         node.As<primitive::Extend>() || node.As<primitive::Require>() ||
         (node.As<primitive::Alias>() && node.operands[0].type().is_tensor());
}

void TakeOver(Node& first, const Node& next) {
  Dim& flops = first.As<Call>()->flops;
  flops = AddSaturating(flops, next.As<Call>()->flops);
  first.results.push_back(next.result());
  next.result().set_producer(&first);
  first.AddOrigins(next);
}

}  // namespace

void MergeCalls(Block& block, absl::FunctionRef<bool(const Call&)> is_eligible,
                absl::FunctionRef<bool(Node&, Node&)> absorb) {
  Node* open = nullptr;
  absl::flat_hash_set<Value> made_since;
  auto is_new = [&](Value used) { return made_since.contains(used); };
  for (auto next = block.nodes.begin(); next != block.nodes.end();) {
    const NodePosition node = next++;
    const auto* call = node->As<Call>();
    if (call == nullptr || !is_eligible(*call)) {
      if (!CanBePassed(*node)) open = nullptr;
      made_since.insert(node->results.begin(), node->results.end());
    } else if (open != nullptr && std::ranges::none_of(Uses(*node), is_new) &&
               absorb(*open, *node)) {
      TakeOver(*open, *node);
      block.nodes.erase(node);
    } else {
      open = &*node;
      made_since.clear();
    }
  }
}

}  // namespace limber
