#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "kernels/abi.h"
#include "vm/cuda/convolution.h"
#include "vm/cuda/graph_cache.h"
#include "vm/cuda/matmul.h"
#include "vm/cuda/module.h"
#include "vm/place.h"

namespace limber::cuda {

// One session's work on the GPU, which happens in the order of these calls.
//
// Launches are held back until something has to follow them, so that they can go as one graph. The
// stream waits for CUDA's legacy stream, and that is how it is ordered with the caller's work.
class Queue {
 public:
  explicit Queue(const Module& module) : module_(module) {}
  Queue(const Queue&) = delete;
  ~Queue();

  // Before each run.
  absl::Status Prepare();

  absl::Status Launch(uint32_t kernel, uint32_t call_site, bool may_fault,
                      absl::Span<void* const> buffers, absl::Span<const int64_t> sizes);

  // At least one end is on the GPU. A copy to the CPU is done when this returns, and so is
  // the reading of the CPU's memory, unless that is pinned.
  absl::Status CopyRows(vm::Place to, vm::Place from, int64_t bytes, int64_t rows);

  // Until all is done. Once anything has failed or reported a fault, so does every wait of the run.
  absl::Status Wait();

  struct Report {
    uint32_t call_site;
    abi::Fault fault;
  };
  // The run's first fault, as of the last Wait.
  std::optional<Report> fault() const;

 private:
  struct PendingLaunch {
    uint32_t kernel;
    unsigned blocks;
    size_t record;  // where that starts
  };

  size_t RecordCapacity() const;
  void Submit();
  absl::Status SendPending();
  absl::Status LaunchPending(CUstream stream);
  absl::Status CallLibrary(const PendingLaunch& launch, CUstream stream);
  absl::Status LaunchKernel(const PendingLaunch& launch, CUstream stream);
  absl::Status CopyAsync(vm::Place to, vm::Place from, int64_t bytes) const;

  const Module& module_;
  CUstream stream_ = nullptr;
  vm::SystemMemory fault_record_;
  vm::SystemMemory workspace_;
  vm::SystemMemory records_on_gpu_;
  MatMul matmul_;
  Convolution convolution_;
  GraphCache graphs_;

  std::vector<PendingLaunch> pending_;
  std::vector<int64_t> records_;
  std::vector<int64_t> graph_key_;  // all of the pending launches that a graph would fix
  bool is_busy_ = false;
  bool may_have_faulted_ = false;
  abi::Fault fault_ = {.site = -1};  // so that the first Prepare clears the record
  absl::Status status_;
};

}  // namespace limber::cuda
