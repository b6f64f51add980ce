#pragma once

#include "compiler/ir/builder.h"
#include "compiler/ops/selection.h"

// Statistics of the sorted elements along an axis, which stays with size 1 and must not be empty.
// The order is that of selection.h.
namespace limber {

enum class Nans : uint8_t {
  kPropagate,
  kIgnore,  // unless there is nothing else
};

// The least is number 1.
Ranking KthLeast(Builder& op, Value x, Dim k, int64_t axis);

// Of two in the middle, the lesser.
Ranking LowerMedian(Builder& op, Value x, int64_t axis, Nans nans);

// The least of the most frequent values, and its last position.
Ranking MostFrequent(Builder& op, Value x, int64_t axis);

// What a quantile is when it lies between two elements.
enum class Between : uint8_t { kLinear, kLower, kHigher, kMidpoint, kNearest };

// One for each of the `fractions`, which lie from 0 to 1. Their axes come first in the result.
Value Quantiles(Builder& op, Value x, Value fractions, int64_t axis, Between between, Nans nans);

}  // namespace limber
