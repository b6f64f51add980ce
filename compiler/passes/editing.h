#pragma once

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "compiler/ir/builder.h"

// What passes share for looking at a graph and changing it.
namespace limber {

// A constant of fewer elements is not worth keeping small.
inline constexpr int64_t kSmallConstant = 4096;

// Visits each node in program order, after its regions. `visit` may insert nodes before it, and may
// replace it.
void ForEachPosition(Block& block, absl::FunctionRef<void(Block&, NodePosition)> visit);

// A tensor of `element` that broadcasts to `shape`: its size is 1 along the axes that `element`
// does not depend on, so any index into `shape` may load from it.
Value Compactly(Builder& op, const Shape& shape, Expr element);

// A load of `element`, which is over the loop variables of `shape`, from a new tensor that holds it
// once for the axes that it does not depend on. That tensor is empty if `shape` is.
Expr Tabulated(Builder& op, const Shape& shape, Expr element);

// One reduction for a nest of them, as far as the terms lie in memory as one run.
Expr AsOneReduction(Expr outer);

// Gives `value` a new producer before `position`: a Generate of `element`.
void DefineAs(Block& block, NodePosition position, Value value, Expr element,
              const std::vector<Origin>& origins);

// Removes a node, and defines its results as views of `replacements`, which InlineViews will
// remove. The size checks within a Composite stay.
void ReplaceNode(Block& block, NodePosition node, const Values& replacements);

// Makes a Generate a view of a new one, which has the same elements with its axes in `order`.
void StoreInOrder(Block& block, NodePosition node, const Axes& order);

using Replacements = absl::flat_hash_map<Value, Value>;
void ReplaceUses(Node& node, const Replacements& replacements);
void ReplaceResults(Block& block, const Replacements& replacements);

// What a node reads apart from its regions.
Values OwnUses(const Node& node);

using SymbolSet = absl::flat_hash_set<Dim>;
// Those in the shapes of the tensors.
SymbolSet SymbolsOf(const Values& values);
// Whether it needs no other symbols. Of nodes, only a Generate or a Require can.
bool NeedsOnly(Dim size, const SymbolSet& symbols);
bool NeedsOnly(Expr expr, const SymbolSet& symbols);
bool NeedsOnly(const Node& node, const SymbolSet& symbols);

// How many nodes read each value. A block that returns it counts as one, and so does a Composite.
absl::flat_hash_map<Value, int> CountUsers(Graph& graph);

// The values that are needed whole or by address, and not only through loads.
absl::flat_hash_set<Value> DirectlyUsedValues(Graph& graph);

// The values whose memory an Update may take over.
absl::flat_hash_set<Value> UpdatedValues(Graph& graph);

// The results of Generates that can be computed at compile time, and are not much larger than what
// they are computed from.
class ComputableValues {
 public:
  explicit ComputableValues(Graph& graph);

  bool Contains(Value value) const { return values_.contains(value); }
  // Whether it reads only those and constants, and no symbol.
  bool Suffice(Expr expr) const;

 private:
  absl::flat_hash_set<Value> values_;
};

// Removes the nodes of the ComputableValues from wherever they are, and returns them in order.
std::list<Node> TakeComputableNodes(Graph& graph);

}  // namespace limber
