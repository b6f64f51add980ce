#include "compiler/backends/cpu/join_products.h"

#include <algorithm>

#include "compiler/ir/index_map.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/editing.h"

namespace limber {
namespace {

using primitive::Call;

// All their results are in memory at once.
constexpr size_t kMostJoined = 4;

// The argument that counts a call's products, which follow it. See kernels/cpu/routines.h.
auto CountOfProducts(auto& call) {
  return std::ranges::find(call.arguments, "products", &Call::Argument::name);
}

bool AreEqual(const Call::Argument& a, const Call::Argument& b) {
  if (const auto* size = std::get_if<Dim>(&a.value)) return *size == std::get<Dim>(b.value);
  const auto& x = std::get<Call::Matrices>(a.value);
  const auto& y = std::get<Call::Matrices>(b.value);
  return x.buffer == y.buffer && x.offset == y.offset && x.row_stride == y.row_stride;
}

bool ShareLeftFactor(const Call& a, const Call& b) {
  return a.routine == b.routine &&
         std::equal(a.arguments.begin(), CountOfProducts(a), b.arguments.begin(), AreEqual);
}

std::vector<Call::Hook> HooksOf(const Call& call) {
  std::vector<Call::Hook> hooks;
  for (const Call::Argument& argument : call.arguments) {
    if (const auto* hook = std::get_if<Call::Hook>(&argument.value)) hooks.push_back(*hook);
  }
  return hooks;
}

// Whether `later` reads the results of `earlier` only where the same thread has just stored them.
bool ReadsOnlyItsOwnPlace(const Call& later, const Call& earlier) {
  const Call::Hook own = HooksOf(later)[0];
  const Expr place = Flatten(LoopIndex(own.domain), own.domain);
  for (const Call::Hook& other : HooksOf(earlier)) {
    for (Expr load : Loads(own.element)) {
      if (load.tensor() == other.target &&
          (other.domain != own.domain || Flatten(IndexOf(load), other.target.shape()) != place))
        return false;
    }
  }
  return true;
}

void Join(Node& first, const Node& next) {
  Call& call = *first.As<Call>();
  const Call& added = *next.As<Call>();
  std::get<Dim>(CountOfProducts(call)->value) += 1;
  call.arguments.insert(call.arguments.end(), std::next(CountOfProducts(added)),
                        added.arguments.end());
  call.flops = AddSaturating(call.flops, added.flops);
  first.results.push_back(next.result());
  next.result().set_producer(&first);
  first.AddOrigins(next);
}

// Sizes are checked before any kernel of their stretch runs, so a call may move up past these.
bool CanBePassed(const Node& node) {
  return node.As<primitive::Generate>() || node.As<primitive::Update>() ||
         node.As<primitive::Extend>() || node.As<primitive::Alias>() ||
         node.As<primitive::Require>();
}

bool CanJoin(const Node& first, Node& next, const absl::flat_hash_set<Value>& made_between) {
  bool multiplies_a_result = false;
  ForEachDirectUse(next, [&](Value used) { multiplies_a_result |= used.producer() == &first; });
  return first.results.size() < kMostJoined && !multiplies_a_result &&
         ShareLeftFactor(*first.As<Call>(), *next.As<Call>()) &&
         ReadsOnlyItsOwnPlace(*next.As<Call>(), *first.As<Call>()) &&
         std::ranges::none_of(Uses(next), [&](Value used) { return made_between.contains(used); });
}

void JoinInBlock(Block& block) {
  Node* open = nullptr;
  absl::flat_hash_set<Value> made_since;
  for (auto next = block.nodes.begin(); next != block.nodes.end();) {
    const NodePosition node = next++;
    const auto* call = node->As<Call>();
    if (call == nullptr || CountOfProducts(*call) == call->arguments.end()) {
      if (!CanBePassed(*node)) open = nullptr;
      made_since.insert(node->results.begin(), node->results.end());
    } else if (open != nullptr && CanJoin(*open, *node, made_since)) {
      Join(*open, *node);
      block.nodes.erase(node);
    } else {
      open = &*node;
      made_since.clear();
    }
  }
}

}  // namespace

void JoinProducts(Graph& graph) { ForEachBlock(graph.body, JoinInBlock); }

}  // namespace limber
