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

  // Frees what recent runs give no reason to keep.
  void TrimIdle();

  // Calls `attempt` again for as long as it fails only because it gives way to other runs. An
  // attempt that fails must leave all as it was.
  absl::Status InTurn(auto attempt) {
    absl::Status status = attempt();
    while (account_->gives_way && absl::IsResourceExhausted(status) && StandAside())
      status = attempt();
    account_->gives_way.store(false, std::memory_order_relaxed);
    account_->turn.store(MemoryBudget::kNoTurn, std::memory_order_relaxed);
    return status;
  }

  // This fails once the run must stop.
  absl::Status CopyRows(Place to, Place from, int64_t bytes, int64_t rows = 1);
  // This never stops halfway, so it suits the caller's memory.
  absl::Status CopyWhole(Place to, Place from, int64_t bytes);

 private:
  struct CloseAccount {
    void operator()(MemoryBudget::Account* account) const { budget->Close(*account); }
    MemoryBudget* budget;
  };

  bool StandAside();

  Watchdog& watchdog_;
  int64_t copied_since_check_ = 0;
  std::shared_ptr<MemoryBudget> budget_;
  std::unique_ptr<MemoryBudget::Account, CloseAccount> account_;
  std::unique_ptr<cuda::Queue> queue_;
  std::optional<Allocator> gpu_;
  Allocator host_;  // last, since its sequences may hold the GPU's blocks
};

}  // namespace limber::vm
