#pragma once

#include <optional>
#include <vector>

#include "compiler/passes/editing.h"
#include "compiler/passes/padded_batch.h"

namespace limber {

// The result of an attention as [batches, queries, features], which is how its routine sees it.
struct GroupedResult {
  Value grouped;
  Expr view;  // the node's own result, read from that
};

// Which tensors of a padded batch nothing needs whole, and which of their rows are needed.
struct LiveRows {
  PaddedBatch batch;
  absl::flat_hash_map<Value, RowLayout> packed;
  // The attentions whose keys are packed. So are their queries, if the grouped result is.
  absl::flat_hash_map<const Node*, GroupedResult> attentions;
  // What each reader needs, over the loop variable of [sequences].
  std::vector<Span> needs;
  // The tensors that those are computed from. None of them is packed.
  absl::flat_hash_set<Value> masks;

  bool IsPacked(Value tensor) const { return packed.contains(tensor); }
};

// Absent unless some product could then be left out. It looks at the graph's own block alone.
std::optional<LiveRows> FindLiveRows(Graph& graph);

// 0 if its batches are not so many for each sequence.
Dim HeadsOf(const composite::Attention& attention, const PaddedBatch& batch);

// The keys that may have weight for one query of one head of one sequence. There may be none.
Span KeysOf(const composite::Attention& attention, const PaddedBatch& batch, Expr head,
            const Row& query);

}  // namespace limber
