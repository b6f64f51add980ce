#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "vm/allocator.h"
#include "vm/place.h"

namespace limber::cuda {
class Module;
}

namespace limber::vm {

// A session's memory on each device, and the copies between them. The limit applies to each.
class Memories {
 public:
  // `module` is null for a program that needs no GPU.
  Memories(int64_t limit, const cuda::Module* module);
  ~Memories();

  Allocator& host() { return host_; }
  Allocator& On(Device device) { return device == Device::kCpu ? host_ : *gpu_; }
  bool Has(Device device) const {
    return device == Device::kCpu || (device == Device::kCuda && gpu_);
  }
  cuda::Queue* queue() const { return queue_.get(); }

  // What kernels need of the address of a tensor.
  static bool IsAligned(Device device, const void* data, int element_bytes);

  void BeginRun();
  void EndRun();

  absl::Status CopyRows(Place to, Place from, int64_t bytes, int64_t rows = 1);

 private:
  std::unique_ptr<cuda::Queue> queue_;
  std::optional<Allocator> gpu_;
  Allocator host_;  // last, since its sequences may hold the GPU's blocks
};

}  // namespace limber::vm
