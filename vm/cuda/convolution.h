#pragma once

#include "kernels/cuda/abi.h"
#include "vm/cuda/library_call.h"

namespace limber::cuda {

// One session's convolutions, on cuDNN. Algorithms come from its heuristics, never a search.
class Convolution {
 public:
  static absl::Status OpenLibrary();

  // The driver's context must be current.
  absl::Status Run(const ConvolutionSizes& sizes, const LibraryCall& call);

 private:
  struct Plan {
    Handle input;
    Handle filter;
    Handle window;
    Handle output;
    int algorithm = 0;
  };

  absl::StatusOr<Plan> MakePlan(const ConvolutionSizes& sizes) const;

  Handle handle_{nullptr, nullptr};
  PlanCache<ConvolutionSizes, Plan> plans_;
};

}  // namespace limber::cuda
