#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/ir/graph.h"

namespace limber {

// When the values of a block are last needed. Its nodes are numbered from 0, and its results count
// as used by one more.
class Lifetimes {
 public:
  explicit Lifetimes(const Block& block);

  const Values& UsesOf(size_t node) const { return uses_[node]; }
  bool IsUsed(Value value) const { return last_uses_.contains(value); }
  bool IsUsedAfter(Value value, size_t node) const;

  // The last node that reads the memory of a kernel's result, under any alias.
  size_t LastReader(Value tensor) const { return last_readers_.at(tensor); }

  // Whether its memory outlives the block, is kept in a sequence or is taken over by an update. It
  // then needs storage of its own.
  bool Escapes(Value tensor) const { return escaping_.contains(tensor); }

 private:
  std::vector<Values> uses_;
  absl::flat_hash_map<Value, size_t> last_uses_;
  absl::flat_hash_map<Value, size_t> last_readers_;
  absl::flat_hash_set<Value> escaping_;
};

// The value whose memory an alias shares, or else `value`.
Value Unaliased(Value value);

}  // namespace limber
