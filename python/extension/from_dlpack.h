#pragma once

#include "absl/status/statusor.h"
#include "dlpack/dlpack.h"
#include "python/extension/numpy.h"

// Taking tensors from other libraries. An error completes "expected ..., got ".
namespace limber::python {

struct ForeignTensor {
  nb::object capsule;  // keeps the rest alive
  const DLTensor* tensor;
  bool is_writable;
};

// If it is on a GPU, CUDA's legacy default stream now waits for the work that makes it.
absl::StatusOr<ForeignTensor> TakeThroughDlpack(nb::handle producer);

// A NumPy array over the memory of one that is on the CPU.
absl::StatusOr<nb::object> ViewAsNumPy(const ForeignTensor& foreign);

}  // namespace limber::python
