#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "vm/allocator.h"
#include "vm/memory_budget.h"
#include "vm/place.h"

namespace limber::cuda {
class Module;
}

namespace limber::vm {

// One run's working memory on each device, and the copies between them. Only the thread that holds
// its claim may use or destroy it, which at first is the one that made it.
class Memories {
 public:
  // `module` is null for a program that needs no GPU.
  Memories(const std::shared_ptr<MemoryBudget>& budget, Watchdog& watchdog,
           const cuda::Module* module);
  ~Memories();

  Claim& claim() const { return account_->claim; }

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

  // Frees idle blocks until at most `bytes` are left on each device. Returns the most that are.
  int64_t Shed(int64_t bytes);

  absl::Status CopyRows(Place to, Place from, int64_t bytes, int64_t rows = 1);

 private:
  struct CloseAccount {
    void operator()(MemoryBudget::Account* account) const;
  };

  std::shared_ptr<MemoryBudget> budget_;
  std::unique_ptr<MemoryBudget::Account, CloseAccount> account_;
  std::unique_ptr<cuda::Queue> queue_;
  std::optional<Allocator> gpu_;
  Allocator host_;  // last, since its sequences may hold the GPU's blocks
};

}  // namespace limber::vm
