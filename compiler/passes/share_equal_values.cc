#include "compiler/ir/constant_content.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/contraction.h"
#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

// `element` with the variables of its reductions numbered by how many they contain, so that equal
// reductions are equal expressions.
Expr Canonical(Expr element) {
  // Scores that two attentions shared would keep both from their routine.
  const std::optional<Contraction> product = AsContraction(element);
  const bool may_be_scores =
      product && !product->right.constant() && product->left != product->right;
  if (!element.Contains(Op::kReduce) || may_be_scores) return element;
  return Rewrite(element, [](Expr part) {
    if (part.op() != Op::kReduce) return part;
    int number = -1;
    ForEachPart(part.operand(0), [&](Expr inner) { number -= int{inner.op() == Op::kReduce}; });
    const Dim variable = Dim::Index(number, part.variable().extent());
    return ReduceOver(part.combine(), variable,
                      Substitute(part.operand(0), {part.variable()}, {variable}));
  });
}

class Sharer {
 public:
  void Share(Block& block) {
    std::vector<Key> defined_here;
    for (Node& node : block.nodes) {
      for (Value used : OwnUses(node)) {
        if (!used.is_constant() || !seen_constants_.insert(used).second) continue;
        if (const auto [first, is_new] = constants_.insert(used); !is_new)
          replacements_[used] = *first;
      }
      ReplaceUses(node, replacements_);
      for (Block& region : node.regions) Share(region);
      if (const auto* generate = node.As<primitive::Generate>()) {
        const Key key = {Canonical(generate->element), node.result().shape(),
                         generate->allows_bytes};
        if (const auto [first, is_new] = available_.try_emplace(key, node.result()); is_new) {
          defined_here.push_back(key);
        } else {
          replacements_[node.result()] = first->second;
        }
      }
    }
    ReplaceResults(block, replacements_);
    for (const Key& key : defined_here) available_.erase(key);
  }

 private:
  using Key = std::tuple<Expr, std::vector<Dim>, bool>;

  absl::flat_hash_map<Key, Value> available_;
  absl::flat_hash_set<Value> seen_constants_;
  absl::flat_hash_set<Value, ContentHash, SameContent> constants_;
  Replacements replacements_;
};

}  // namespace

void ShareEqualValues(Graph& graph) { Sharer().Share(graph.body); }

}  // namespace limber
