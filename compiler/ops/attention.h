#pragma once

#include <optional>

#include "compiler/ir/builder.h"

// Attention and what surrounds it. Tensors are [batch, heads, tokens, depth].
namespace limber {

// Views to and from [batch, tokens, heads * depth].
Value SplitHeads(Builder& op, Value x, Dim heads);
Value MergeHeads(Builder& op, Value x);

struct AttentionOptions {
  std::optional<double> scale;  // by default, 1 / sqrt(depth)
  // Broadcasts to [batch, heads, queries, keys]. A bool admits a key, and a number is added.
  Value mask;
  // If present, query i sees the keys up to i + causal_offset. With `key_counts`, the last query
  // sees the last key that counts.
  std::optional<Dim> causal_offset;
  Value key_counts;  // [batch]: how many keys are not padding
  // int64 [batch, queries]: a query sees no key before its first, and none from its end on. Each
  // end is positive.
  Value first_keys;
  Value key_ends;
  double softcap = 0;  // if positive, bounds the scores before they are masked
  Value sinks;         // [heads]: the score of one more key, which has no value
  bool softmax_in_float64 = false;
};

struct AttentionResult {
  Value output;
  // The stages of [batch, heads, queries, keys], in a ComputeType.
  Value scaled;
  Value capped;
  Value masked;
  Value weights;
};

// Consecutive heads of `query` may share one of `key` and `value`. A query that the mask or the
// counts leave no key gives zeros.
AttentionResult Attention(Builder& op, Value query, Value key, Value value,
                          const AttentionOptions& options);

// Rotates pairs among the first elements of each head: neighbours if `interleaved`, else one from
// each half. The tables broadcast to [batch, tokens, pairs].
Value RotatePairs(Builder& op, Value x, Value cosines, Value sines, Dim pairs, bool interleaved);

// The rows of `table` at `positions`. One that it lacks fails the run.
Value RowsAtPositions(Builder& op, Value table, Value positions);

}  // namespace limber
