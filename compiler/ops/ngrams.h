#pragma once

#include <vector>

#include "compiler/ir/builder.h"

namespace limber {

struct NGrams {
  Value pool;                    // a constant list: all the 1-grams, then the 2-grams, and so on
  std::vector<int64_t> starts;   // of each length in the pool
  std::vector<int64_t> columns;  // of each n-gram in the result
  std::vector<float> weights;    // of each n-gram; empty for ones
  int64_t shortest;
  int64_t longest;
  int64_t most_skipped;  // between each two tokens of an n-gram
  bool counts_once;
};

// For each row of `tokens`, or for a single list, the weighted count of each n-gram, in float32.
Value CountNGrams(Builder& op, Value tokens, const NGrams& grams);

}  // namespace limber
