#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/value.h"

namespace limber {

// A tensor that is written by node `first` and read until node `last`.
struct Tenancy {
  Value tensor;
  size_t first;
  size_t last;
};

// Where tensors lie in one storage, as formulas that hold for all sizes.
struct MemoryPlan {
  Dim bytes;
  absl::flat_hash_map<Value, Dim> offsets;
  std::string formula;  // `bytes`, for people
};

// Tensors that never live at once share a slot, which is as large as the largest of them turns out
// to be. `tenancies` are in order of `first`.
MemoryPlan PlanMemory(const std::vector<Tenancy>& tenancies);

// Saturates, so that an absurd tensor is an allocation that fails.
Dim BytesOf(Value tensor);

}  // namespace limber
