#include "compiler/emit/lifetimes.h"

namespace limber {
namespace {

void CollectKeptValues(const Node& node, absl::flat_hash_set<Value>& kept) {
  if (!node.As<primitive::Read>() && !node.As<primitive::Alias>()) {
    for (Value operand : node.operands) kept.insert(Unaliased(operand));
  }
  for (const Block& region : node.regions) {
    for (const Node& inner : region.nodes) CollectKeptValues(inner, kept);
    for (Value result : region.results) kept.insert(Unaliased(result));
  }
}

}  // namespace

Value Unaliased(Value value) {
  while (value.producer() != nullptr && value.producer()->As<primitive::Alias>()) {
    value = value.producer()->operands[0];
  }
  return value;
}

Lifetimes::Lifetimes(const Block& block) {
  auto note_uses = [&](const Values& values) {
    for (Value value : values) last_uses_[value] = last_readers_[Unaliased(value)] = uses_.size();
  };
  for (const Node& node : block.nodes) {
    Values uses = Uses(node);
    note_uses(node.results);
    note_uses(uses);
    uses_.push_back(std::move(uses));
    CollectKeptValues(node, escaping_);
  }
  note_uses(block.results);
  for (Value result : block.results) escaping_.insert(Unaliased(result));
}

bool Lifetimes::IsUsedAfter(Value value, size_t node) const {
  const auto found = last_uses_.find(value);
  return found != last_uses_.end() && found->second > node;
}

}  // namespace limber
