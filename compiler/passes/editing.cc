#include "compiler/passes/editing.h"

#include <algorithm>

#include "compiler/ir/builder.h"
#include "compiler/ir/rewrite.h"

namespace limber {
namespace {

// Padding a few columns to a panel is worth storing. Broadcasting a scalar to a matrix is not.
constexpr int64_t kMaxGrowth = 16;

Value Replaced(Value value, const Replacements& replacements) {
  const auto found = replacements.find(value);
  return found == replacements.end() ? value : found->second;
}

void CountUsersIn(const Block& block, absl::flat_hash_map<Value, int>& users) {
  for (const Node& node : block.nodes) {
    for (Value value : OwnUses(node)) ++users[value];
    if (node.As<primitive::Composite>()) continue;
    for (const Block& region : node.regions) CountUsersIn(region, users);
  }
  for (Value result : block.results) ++users[result];
}

}  // namespace

Values OwnUses(const Node& node) {
  if (node.regions.empty()) return Uses(node);
  Values uses;
  ForEachDirectUse(const_cast<Node&>(node), [&](Value value) { uses.push_back(value); });
  return uses;
}

void ForEachPosition(Block& block, absl::FunctionRef<void(Block&, NodePosition)> visit) {
  for (auto next = block.nodes.begin(); next != block.nodes.end();) {
    const NodePosition node = next++;
    for (Block& region : node->regions) ForEachPosition(region, visit);
    visit(block, node);
  }
}

Value Compactly(Builder& op, const Shape& shape, Expr element) {
  Shape own = LoopVariables(shape);
  for (Dim& axis : own) axis = element.DependsOn(axis) ? axis.extent() : 1;
  return op.Generate(element.dtype(), own, [&](const Index&) { return element; });
}

Expr Tabulated(Builder& op, const Shape& shape, Expr element) {
  Shape table = shape;
  Index at = LoopIndex(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (element.DependsOn(*at[axis].size())) continue;
    table[axis] = Min(shape[axis], 1);
    at[axis] = Dim(0);
  }
  return op.Materialize(table, element)[at];
}

Expr AsOneReduction(Expr outer) {
  if (outer.operand(0).op() != Op::kReduce || outer.operand(0).combine() != outer.combine())
    return outer;
  const Expr inner = AsOneReduction(outer.operand(0));
  const Shape extents = {outer.variable().extent(), inner.variable().extent()};
  const Dim k = Dim::FreshIndex(Product(extents));
  const Expr term =
      Substitute(inner.operand(0), {outer.variable(), inner.variable()}, Unflatten(k, extents));
  auto is_in_order = [&](Expr load) {
    const std::optional<Dim> offset = Flatten(IndexOf(load), load.tensor().shape()).size();
    return !load.DependsOn(k) || (offset && Slope(*offset, k));
  };
  const Expr merged = ReduceOver(outer.combine(), k, term);
  const bool is_still_a_loop = merged.op() == Op::kReduce && merged.variable() == k;
  return is_still_a_loop && std::ranges::all_of(Loads(term), is_in_order) ? merged : outer;
}

void DefineAs(Block& block, NodePosition position, Value value, Expr element,
              const std::vector<Origin>& origins) {
  value.set_producer(
      &*block.nodes.insert(position, {primitive::Generate{element}, {}, {value}, {}, origins}));
}

void ReplaceNode(Block& block, NodePosition node, const Values& replacements) {
  for (Block& region : node->regions) {
    for (auto next = region.nodes.begin();
         next != region.nodes.end() && !next->As<primitive::Read>();) {
      const NodePosition inner = next++;
      if (inner->As<primitive::Require>()) block.nodes.splice(node, region.nodes, inner);
    }
  }
  for (size_t i = 0; i < replacements.size(); ++i) {
    const Value result = node->results[i];
    DefineAs(block, node, result, replacements[i][LoopIndex(result.shape())], node->origins);
  }
  block.nodes.erase(node);
}

void StoreInOrder(Block& block, NodePosition node, const Axes& order) {
  Expr& element = node->As<primitive::Generate>()->element;
  const Shape& shape = node->result().shape();
  const Index at = LoopIndex(shape.Pick(order)).Pick(InversePermutation(order));
  const Value stored =
      Builder(block, node).Materialize(shape.Pick(order), ElementAt(element, shape, at));
  stored.producer()->origins = node->origins;
  element = stored[LoopIndex(shape).Pick(order)];
}

void ReplaceUses(Node& node, const Replacements& replacements) {
  if (replacements.empty()) return;
  ForEachDirectUse(node, [&](Value& value) { value = Replaced(value, replacements); });
  ForEachExpr(node, [&](Expr& expr) {
    expr = Rewrite(expr, [&](Expr part) {
      const bool replaced = part.op() == Op::kLoad && replacements.contains(part.tensor());
      return replaced ? replacements.at(part.tensor())[IndexOf(part)] : part;
    });
  });
}

void ReplaceResults(Block& block, const Replacements& replacements) {
  for (Value& result : block.results) result = Replaced(result, replacements);
}

SymbolSet SymbolsOf(const Values& values) {
  SymbolSet symbols;
  for (Value value : values) {
    if (!value.type().is_tensor()) continue;
    for (Dim size : value.shape())
      std::ranges::copy(Symbols(size), std::inserter(symbols, symbols.end()));
  }
  return symbols;
}

bool NeedsOnly(Dim size, const SymbolSet& symbols) {
  return std::ranges::all_of(Symbols(size), [&](Dim symbol) { return symbols.contains(symbol); });
}

bool NeedsOnly(Expr expr, const SymbolSet& symbols) {
  auto is_known = [&](Dim size) { return NeedsOnly(size, symbols); };
  bool known = true;
  ForEachPart(expr, [&](Expr part) {
    if (part.op() == Op::kSize) known &= is_known(*part.size());
    if (part.op() == Op::kReduce) known &= is_known(part.variable().extent());
    if (part.op() == Op::kLoad) known &= std::ranges::all_of(part.tensor().shape(), is_known);
  });
  return known;
}

bool NeedsOnly(const Node& node, const SymbolSet& symbols) {
  auto is_known = [&](Dim size) { return NeedsOnly(size, symbols); };
  if (const auto* require = node.As<primitive::Require>())
    return is_known(require->condition.value()) &&
           std::ranges::all_of(require->message.values, is_known);
  const auto* generate = node.As<primitive::Generate>();
  return generate != nullptr && std::ranges::all_of(node.result().shape(), is_known) &&
         NeedsOnly(generate->element, symbols);
}

absl::flat_hash_map<Value, int> CountUsers(Graph& graph) {
  absl::flat_hash_map<Value, int> users;
  CountUsersIn(graph.body, users);
  return users;
}

absl::flat_hash_set<Value> DirectlyUsedValues(Graph& graph) {
  absl::flat_hash_set<Value> values;
  ForEachBlock(graph.body, [&](Block& block) {
    for (Node& node : block.nodes)
      ForEachDirectUse(node, [&](Value value) { values.insert(value); });
    values.insert(block.results.begin(), block.results.end());
  });
  return values;
}

absl::flat_hash_set<Value> UpdatedValues(Graph& graph) {
  absl::flat_hash_set<Value> values;
  ForEachNode(graph.body, [&](Node& node) {
    if (node.As<primitive::Update>() && !node.operands[0].is_constant())
      values.insert(node.operands[0]);
  });
  return values;
}

ComputableValues::ComputableValues(Graph& graph) {
  ForEachNode(graph.body, [&](Node& node) {
    const auto* generate = node.As<primitive::Generate>();
    if (generate == nullptr) return;
    // A formula is only worth a table if it is costly, as roots of unity are.
    const bool is_costly = generate->element.Contains(Op::kMath);
    if (!is_costly && !generate->element.Contains(Op::kLoad)) return;
    auto is_fixed = [](Dim size) { return size.constant() >= 0; };
    if (!std::ranges::all_of(node.result().shape(), is_fixed) || !Suffice(generate->element))
      return;
    Dim read = is_costly ? kSmallConstant : 0;
    for (Value value : Uses(node)) read += value.count();
    if ((node.result().count() <= kMaxGrowth * read + kSmallConstant).proved())
      values_.insert(node.result());
  });
}

bool ComputableValues::Suffice(Expr expr) const {
  // A fault belongs to the runs that reach it.
  bool suffice = !expr.Contains(Op::kFault) && !expr.Contains(Op::kTile);
  ForEachPart(expr, [&](Expr part) {
    if (!suffice) return;
    if (part.op() == Op::kLoad) suffice = part.tensor().is_constant() || Contains(part.tensor());
    if (part.op() == Op::kSize) suffice = Symbols(*part.size()).empty();
    if (part.op() == Op::kReduce) suffice = part.variable().extent().constant().has_value();
  });
  return suffice;
}

std::list<Node> TakeComputableNodes(Graph& graph) {
  const ComputableValues computable(graph);
  std::list<Node> taken;
  ForEachPosition(graph.body, [&](Block& block, NodePosition node) {
    if (node->As<primitive::Generate>() && computable.Contains(node->result()))
      taken.splice(taken.end(), block.nodes, node);
  });
  return taken;
}

}  // namespace limber
