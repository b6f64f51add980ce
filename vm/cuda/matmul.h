#pragma once

#include "kernels/cuda/abi.h"
#include "vm/cuda/cublas.h"
#include "vm/cuda/library_call.h"

namespace limber::cuda {

// One session's matrix products, on cuBLASLt. Algorithms come from its heuristics, never a search.
class MatMul {
 public:
  static absl::Status OpenLibrary();

  // No size may be 0, and the driver's context must be current. The error is kUnimplemented if
  // cuBLASLt has no way to do it.
  absl::Status Run(const MatMulSizes& sizes, const LibraryCall& call);

 private:
  struct Key {
    MatMulSizes sizes;
    int64_t alignments[3];  // of the two factors and the result
    int64_t has_bias;
  };
  struct Plan {
    Handle product;
    Handle layouts[3];
    cublas::Heuristic choice;
  };

  absl::Status RunPart(const MatMulSizes& sizes, float* out, const LibraryCall& call);
  absl::StatusOr<Plan> MakePlan(const Key& key, const void* bias) const;

  Handle handle_{nullptr, nullptr};
  PlanCache<Key, Plan> plans_;
};

}  // namespace limber::cuda
