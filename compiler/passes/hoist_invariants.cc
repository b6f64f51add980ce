#include <algorithm>

#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

// Some exporters pass a layer's weights from trip to trip.
void DropUnchangedValues(Block& block, NodePosition loop) {
  Block& body = loop->regions[0];
  Replacements unchanged;
  for (size_t i = loop->operands.size(); i-- > 0;) {
    const Value first = loop->operands[i];
    const Value parameter = body.parameters[i];
    const Value last = loop->results[i];
    if (body.results[i] != parameter || !first.type().is_tensor() ||
        parameter.type() != first.type() || last.type() != first.type())
      continue;
    unchanged[parameter] = first;
    DefineAs(block, std::next(loop), last, first[LoopIndex(first.shape())], loop->origins);
    for (Values* values : {&loop->operands, &loop->results, &body.parameters, &body.results})
      values->erase(values->begin() + static_cast<int64_t>(i));
  }
  ForEachBlock(body, [&](Block& inner) {
    for (Node& node : inner.nodes) ReplaceUses(node, unchanged);
    ReplaceResults(inner, unchanged);
  });
}

// A loop may have no trips, so only what is safe to compute without the body's checks moves out.
void HoistGenerates(Block& block, NodePosition loop) {
  Block& body = loop->regions[0];
  absl::flat_hash_set<Value> varying(body.parameters.begin(), body.parameters.end());
  SymbolSet checked;
  for (auto next = body.nodes.begin(); next != body.nodes.end();) {
    const NodePosition node = next++;
    const auto* generate = node->As<primitive::Generate>();
    if (generate == nullptr) {
      bool always_fails = false;
      auto note_check = [&](const Node& inner) {
        const auto* require = inner.As<primitive::Require>();
        if (require == nullptr) return;
        always_fails |= require->condition.refuted();
        for (Dim symbol : Symbols(require->condition.value())) checked.insert(symbol);
      };
      note_check(*node);
      for (Block& region : node->regions) ForEachNode(region, note_check);
      if (always_fails) return;
    } else if (const Values uses = Uses(*node);
               !uses.empty() && !generate->element.Contains(Op::kFault) &&
               std::ranges::none_of(uses, [&](Value used) { return varying.contains(used); })) {
      SymbolSet unchecked = SymbolsOf(uses);
      absl::erase_if(unchecked, [&](Dim symbol) { return checked.contains(symbol); });
      if (NeedsOnly(*node, unchecked)) {
        block.nodes.splice(loop, body.nodes, node);
        continue;
      }
    }
    varying.insert(node->results.begin(), node->results.end());
  }
}

}  // namespace

void HoistInvariants(Graph& graph) {
  ForEachPosition(graph.body, [](Block& block, NodePosition node) {
    if (!node->As<primitive::Loop>()) return;
    DropUnchangedValues(block, node);
    HoistGenerates(block, node);
  });
}

}  // namespace limber
