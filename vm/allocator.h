#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <string>

#include "vm/memory_budget.h"
#include "vm/system_memory.h"

namespace limber::cuda {
class Queue;
}

namespace limber::vm {

class Allocator;

// One allocation. Only its run's thread counts references, so the count is not atomic.
struct Block {
  int64_t references = 0;
  int64_t bytes = 0;               // as last requested; no tensor reaches past them
  Allocator* allocator = nullptr;  // null while it is parked
  // If it holds a sequence, which of the Slots that fit in it are constructed.
  int64_t first_element = 0;
  int64_t elements = 0;
  SystemMemory memory;

  // The capacity is 2 to this power. Pages that no request has reached cost nothing.
  int size_class = 0;
  int64_t touched = 0;  // the largest request that it has served
  int64_t last_run = 0;
  Block* next = nullptr;  // in a list of idle blocks
};

// One run's memory on a device. It enforces the limit, and keeps idle blocks so that warm runs ask
// the system for nothing. One thread at a time, but what HandOver returns may go anywhere.
class Allocator {
 public:
  // What may stay idle between runs is this, and twice the demand that recent runs have repeated.
  static constexpr int64_t kAlwaysKeptBytes = int64_t{64} << 20;
  static constexpr int kRememberedRuns = 16;

  // Of the GPU's memory if it has the run's queue there, and otherwise of the CPU's.
  Allocator(const std::shared_ptr<MemoryBudget>& budget, MemoryBudget::Account& account,
            Watchdog& watchdog, cuda::Queue* gpu = nullptr);
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;
  ~Allocator();

  bool guards_pages() const { return guard_ != GuardPages::kNone; }

  int64_t live_bytes() const { return live_bytes_; }

  void BeginRun();
  void EndRun();
  void TrimIdle() { TrimTo(idle_bound_); }

  // A block with one reference, or null.
  Block* Acquire(int64_t bytes) {
    if (!WithinLimit(bytes)) [[unlikely]]
      return nullptr;
    const int size_class = std::bit_width(static_cast<uint64_t>(std::max<int64_t>(bytes, 64) - 1));
    Block* block = TakeIdle(size_class);
    if (block == nullptr) block = TakeIdle(size_class + 1);
    if (block == nullptr) block = Create(size_class, bytes);
    if (block == nullptr) [[unlikely]]
      return nullptr;
    if (bytes > block->touched && !Touch(*block, bytes)) [[unlikely]] {
      KeepIdle(block);
      return nullptr;
    }
    block->references = 1;
    block->bytes = bytes;
    block->last_run = run_;
    live_bytes_ += LiveBytes(*block);
    peak_bytes_ = std::max(peak_bytes_, live_bytes_);
    return block;
  }

  // Changes the length of a block in use. To grow, it needs the capacity and the limit's leave.
  bool Resize(Block& block, int64_t bytes);

  // Why Acquire has just returned null.
  std::string ExplainRefusal(int64_t bytes) const;

  void Release(Block* block) {
    live_bytes_ -= LiveBytes(*block);
    KeepIdle(block);
  }

  // Takes the block's last reference, and stops counting it against the limit. It comes back when
  // the owner is destroyed, on any thread, or goes to the system if there is no room or no session.
  std::shared_ptr<void> HandOver(Block* block);

  // A parked block is a state's between runs. It counts against the budget, and any allocator of
  // that budget and device may adopt it.
  void Park(Block& block);
  void Adopt(Block& block);
  static void DestroyParked(Block* block, MemoryBudget& budget, Device device);

  // Frees idle blocks and returned outputs until at most `bytes` are left, and returns how many
  // are.
  int64_t Shed(int64_t bytes);

 private:
  class Inbox;

  // Charged for each block, so that the limit also stops an endless stream of empty tensors.
  static constexpr int64_t kOverheadBytes = 192;
  // What the budget is charged for a block, and what counts as in use.
  static int64_t Footprint(const Block& block) { return block.touched + kOverheadBytes; }
  static int64_t LiveBytes(const Block& block) { return block.bytes + kOverheadBytes; }

  bool WithinLimit(int64_t bytes) const {
    return bytes >= 0 && bytes <= limit_ - live_bytes_ - kOverheadBytes;
  }

  Block* TakeIdle(int size_class) {
    Block* block = idle_[size_class];
    if (block == nullptr) return nullptr;
    idle_[size_class] = block->next;
    idle_bytes_ -= Footprint(*block);
    return block;
  }

  void KeepIdle(Block* block) {
    if (guards_pages()) [[unlikely]]
      return Discard(block);
    block->next = idle_[block->size_class];
    idle_[block->size_class] = block;
    idle_bytes_ += Footprint(*block);
  }

  Block* Create(int size_class, int64_t bytes);
  void Discard(Block* block);  // once no queued work uses it
  bool Touch(Block& block, int64_t bytes);
  // For `bytes` more in use, which take `charge` more of the system's memory.
  bool Charge(int64_t charge, int64_t bytes);
  void CollectReturnedOutputs();
  void DropOutgrown(int size_class, int64_t bytes);
  // Frees idle blocks last used before `run`, largest first, until at most `bytes` are idle.
  void Trim(int64_t bytes, int64_t run);
  void TrimTo(int64_t bytes);

  MemoryBudget& budget_;
  MemoryBudget::Account& account_;
  Watchdog& watchdog_;
  const GuardPages guard_ = GuardPagesFromEnvironment();
  cuda::Queue* const gpu_;
  const Device device_ = gpu_ == nullptr ? Device::kCpu : Device::kCuda;
  const int64_t limit_ = budget_.limit(device_);
  bool was_refused_by_budget_ = false;
  int64_t run_ = 0;
  int64_t live_bytes_ = 0;
  int64_t peak_bytes_ = 0;
  int64_t idle_bytes_ = 0;
  int64_t idle_bound_ = kAlwaysKeptBytes;
  std::array<Block*, 65> idle_{};  // by size class
  std::array<int64_t, kRememberedRuns> recent_peaks_{};
  std::shared_ptr<Inbox> inbox_;
};

}  // namespace limber::vm
