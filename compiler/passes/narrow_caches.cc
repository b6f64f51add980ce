#include <algorithm>
#include <cmath>

#include "compiler/ir/branches.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

using ValueSet = absl::flat_hash_set<Value>;

// Adds the tensors that become `value`, back to the state's `parameter`. False if one is of a kind
// whose type cannot be changed.
bool TraceBack(Value value, Value parameter, ValueSet& lineage) {
  if (!lineage.insert(value).second || value == parameter || ElementOf(value) != nullptr)
    return true;
  const Node* node = value.producer();
  if (node == nullptr) return false;
  if (node->As<primitive::Extend>() || node->As<primitive::Update>())
    return TraceBack(node->operands[0], parameter, lineage);
  return node->As<primitive::If>() && std::ranges::all_of(BranchResults(value), [&](Value given) {
           return TraceBack(given, parameter, lineage);
         });
}

// Empty unless the state is float32 that runs append to.
ValueSet LineageOf(const Graph& graph, size_t state) {
  const Value parameter = graph.body.parameters[graph.input_count() + state];
  ValueSet lineage = {parameter};
  const bool grows =
      graph.states[state].appended_axis >= 0 && !graph.states[state].initial &&
      parameter.dtype() == DType::kFloat32 &&
      TraceBack(graph.body.results[graph.first_state_result() + state], parameter, lineage);
  return grows ? lineage : ValueSet();
}

ValueSet KeysAndValues(Graph& graph) {
  ValueSet read;
  ForEachNode(graph.body, [&](Node& node) {
    const auto* attention = node.AsComposite<composite::Attention>();
    if (attention == nullptr) return;
    for (Value operand : {attention->key, attention->value}) {
      if (IsView(*ElementOf(operand))) read.insert(ElementOf(operand)->tensor());
    }
  });
  return read;
}

// A number that would become infinite fails the run.
Expr Narrowed(Expr x, Origin origin) {
  constexpr double kLeastOverflow = 65520;
  const Expr overflow =
      Fault(DType::kFloat32, origin,
            Message<Expr>::Of("a key or value is too large for the float16 KV cache of this "
                              "precision; compile with --precision bf16"));
  return Cast(DType::kFloat16, If(Abs(x) >= kLeastOverflow && Abs(x) < INFINITY, overflow, x));
}

// Each of `wide` is stored as float16, and becomes a view of that for its other readers.
void Narrow(Graph& graph, const ValueSet& wide) {
  Replacements narrow;
  for (Value value : wide) narrow[value] = Value(Type{DType::kFloat16, value.shape()});
  auto replace = [&](Value& place, Block& block, NodePosition before, const Node& user) {
    const Value value = std::exchange(place, narrow.at(place));
    DefineAs(block, before, value, Widen(place[LoopIndex(place.shape())]), user.origins);
  };
  ForEachPosition(graph.body, [&](Block& block, NodePosition node) {
    for (size_t i = 0; i < node->results.size(); ++i) {
      Value& result = node->results[i];
      if (!wide.contains(result)) continue;
      for (Block& branch : node->regions) branch.results[i] = narrow.at(branch.results[i]);
      if (auto* generate = node->As<primitive::Generate>()) {
        generate->element = Narrowed(generate->element, node->origins[0]);
      } else if (!node->As<primitive::If>()) {
        node->operands[0] = narrow.at(node->operands[0]);
      }
      if (auto* update = node->As<primitive::Update>()) {
        ForEachExpr(*node, [&](Expr& expr) {
          expr = Rewrite(expr, [&](Expr part) {
            const bool is_own = part.op() == Op::kLoad && part.tensor() == result;
            return is_own ? Widen(narrow.at(result)[IndexOf(part)]) : part;
          });
        });
        update->element = Narrowed(update->element, node->origins[0]);
      }
      replace(result, block, std::next(node), *node);
      result.set_producer(&*node);
    }
  });
  for (size_t state = 0; state < graph.states.size(); ++state) {
    Value& parameter = graph.body.parameters[graph.input_count() + state];
    if (!wide.contains(parameter)) continue;
    Value& next = graph.body.results[graph.first_state_result() + state];
    next = narrow.at(next);
    replace(parameter, graph.body, graph.body.nodes.begin(), *next.producer());
  }
}

}  // namespace

void NarrowCaches(Graph& graph) {
  const ValueSet attended = KeysAndValues(graph);
  const std::vector<Graph*> versions = Versions(graph);
  std::vector<ValueSet> chosen(versions.size());
  for (size_t state = 0; state < graph.states.size(); ++state) {
    std::vector<ValueSet> lineages;
    for (const Graph* version : versions) lineages.push_back(LineageOf(*version, state));
    if (std::ranges::any_of(lineages, [](const ValueSet& lineage) { return lineage.empty(); }) ||
        std::ranges::none_of(lineages[0], [&](Value value) { return attended.contains(value); }))
      continue;
    for (size_t i = 0; i < versions.size(); ++i) chosen[i].merge(lineages[i]);
  }
  if (chosen[0].empty()) return;
  for (size_t i = 0; i < versions.size(); ++i) {
    Narrow(*versions[i], chosen[i]);
    InlineViews(*versions[i]);
  }
}

}  // namespace limber
