#pragma once

#include <algorithm>

#include "compiler/ir/graph.h"

namespace limber {

// Which of its producer's results `value` is.
inline size_t ResultNumber(Value value) {
  const Values& results = value.producer()->results;
  return std::ranges::find(results, value) - results.begin();
}

// What each branch gives for `value`. Empty unless that is the result of an If.
inline Values BranchResults(Value value) {
  const Node* const node = value.producer();
  if (node == nullptr || !node->As<primitive::If>()) return {};
  const size_t number = ResultNumber(value);
  return {node->regions[0].results[number], node->regions[1].results[number]};
}

}  // namespace limber
