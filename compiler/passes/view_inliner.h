#pragma once

#include "compiler/passes/editing.h"

namespace limber {

// Inlines views into one node after another, in program order.
class ViewInliner {
 public:
  explicit ViewInliner(Graph& graph)
      : updated_(UpdatedValues(graph)), stored_(DirectlyUsedValues(graph)) {}

  void InlineInto(Node& node) const;
  void InlineIntoResults(Block& block) const;

 private:
  bool IsFree(Value value) const;
  void SkipIdentity(Value& value) const;

  absl::flat_hash_set<Value> updated_;
  absl::flat_hash_set<Value> stored_;
};

}  // namespace limber
