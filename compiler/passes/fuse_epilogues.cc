#include <algorithm>

#include "compiler/ir/index_map.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

using primitive::Call;

Call::Hook* HookThatStores(Node& node, Value tensor) {
  for (Call::Argument& argument : node.As<Call>()->arguments) {
    auto* hook = std::get_if<Call::Hook>(&argument.value);
    if (hook != nullptr && hook->target == tensor) return hook;
  }
  return nullptr;
}

// The consumer's element at the hook's position, with `load` as what the hook stored until now.
Expr Compose(const Call::Hook& hook, Expr element, const Shape& shape, Expr load) {
  const Value placeholder(Type{load.dtype(), {}});
  element = Replace(element, load, placeholder[{}]);
  element = ElementAt(element, shape, ReshapeIndex(LoopIndex(hook.domain), hook.domain, shape));
  return Replace(element, placeholder[{}], hook.element);
}

void FuseInBlock(Block& block, const Backend& backend, absl::flat_hash_map<Value, int>& users) {
  // The calls so far that have only one result in use, by that result.
  absl::flat_hash_map<Value, std::pair<int, NodePosition>> calls;
  int count = 0;
  for (auto next = block.nodes.begin(); next != block.nodes.end();) {
    const NodePosition node = next++;
    auto is_used = [&](Value result) { return users.contains(result); };
    if (node->As<Call>() && std::ranges::count_if(node->results, is_used) == 1 &&
        HookThatStores(*node, node->result())) {
      calls[node->result()] = {++count, node};
    }
    const auto* generate = node->As<primitive::Generate>();
    if (generate == nullptr || generate->element.Contains(Op::kReduce)) continue;

    const Value result = node->result();
    const std::vector<Expr> loads = Loads(generate->element);
    std::optional<Expr> latest;
    for (Expr load : loads) {
      const Value tensor = load.tensor();
      const bool fits = calls.contains(tensor) && users[tensor] == 1 &&
                        std::ranges::count(loads, tensor, &Expr::tensor) == 1 &&
                        ReadsInOrder(load, result.shape());
      if (fits && (!latest || calls[tensor].first > calls[latest->tensor()].first)) latest = load;
    }
    if (!latest) continue;

    // The call moves down to where all that its new epilogue reads is ready.
    const NodePosition call = calls[latest->tensor()].second;
    Call::Hook& hook = *HookThatStores(*call, latest->tensor());
    const Expr composed = Compose(hook, generate->element, result.shape(), *latest);
    if (!backend.CanApply(*call->As<Call>(), {hook.domain, composed})) continue;
    hook.element = composed;
    hook.target = call->results[0] = result;
    result.set_producer(&*call);
    call->AddOrigins(*node);
    block.nodes.splice(node, block.nodes, call);
    block.nodes.erase(node);
    calls[result] = {++count, call};
  }
}

}  // namespace

void FuseEpilogues(Graph& graph, const Backend& backend) {
  absl::flat_hash_map<Value, int> users = CountUsers(graph);
  ForEachBlock(graph.body, [&](Block& block) { FuseInBlock(block, backend, users); });
}

}  // namespace limber
