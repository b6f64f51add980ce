#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <string>

#include "vm/system_memory.h"

namespace limber::cuda {
class Queue;
}

namespace limber::vm {

class Allocator;

// One allocation. Only the session's thread counts references, so the count is not atomic.
struct Block {
  int64_t references = 0;
  int64_t bytes = 0;     // as last requested
  int64_t elements = 0;  // the Slots constructed in it, if it holds a sequence
  Allocator* allocator = nullptr;
  SystemMemory memory;

  // The capacity is 2 to this power. Pages that no request has reached cost nothing.
  int size_class = 0;
  int64_t touched = 0;  // the largest request that it has served
  int64_t last_run = 0;
  Block* next = nullptr;  // in a list of idle blocks
};

// A session's memory. It enforces the limit, and keeps idle blocks so that warm runs ask the system
// for nothing. One thread at a time, but what HandOver returns may go anywhere.
class Allocator {
 public:
  // What may stay idle between runs is this, and twice the demand that recent runs have repeated.
  static constexpr int64_t kAlwaysKeptBytes = int64_t{64} << 20;
  static constexpr int kRememberedRuns = 16;

  // Of the GPU's memory if it has the session's queue there, and otherwise of the CPU's.
  Allocator(int64_t limit, GuardPages guard, cuda::Queue* gpu = nullptr);
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;
  ~Allocator();

  bool guards_pages() const { return guard_ != GuardPages::kNone; }

  void BeginRun();
  void EndRun();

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
    if (bytes > block->touched) Touch(*block, bytes);
    block->references = 1;
    block->bytes = bytes;
    block->last_run = run_;
    live_bytes_ += bytes + kOverheadBytes;
    peak_bytes_ = std::max(peak_bytes_, live_bytes_);
    return block;
  }

  // Lengthens a block in use, if it has the room and the limit allows.
  bool Grow(Block& block, int64_t bytes);

  // Why Acquire has just returned null.
  std::string ExplainRefusal(int64_t bytes) const;

  void Release(Block* block) {
    live_bytes_ -= block->bytes + kOverheadBytes;
    KeepIdle(block);
  }

  // Takes the block's last reference, and stops counting it against the limit. It comes back when
  // the owner is destroyed, on any thread, or goes to the system if there is no room or no session.
  std::shared_ptr<void> HandOver(Block* block);

 private:
  class Inbox;

  // Charged for each block, so that the limit also stops an endless stream of empty tensors.
  static constexpr int64_t kOverheadBytes = 192;
  static int64_t Footprint(const Block& block) { return block.touched + kOverheadBytes; }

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
  static void Destroy(Block* block);
  void Discard(Block* block);  // once no queued work uses it
  void Touch(Block& block, int64_t bytes);
  void DropOutgrown(int size_class, int64_t bytes);
  // Frees idle blocks last used before `run`, largest first, until at most `bytes` are idle.
  void Trim(int64_t bytes, int64_t run);
  void TrimTo(int64_t bytes);

  int64_t limit_;
  GuardPages guard_;
  cuda::Queue* gpu_;
  int64_t run_ = 0;
  int64_t live_bytes_ = 0;
  int64_t peak_bytes_ = 0;
  int64_t idle_bytes_ = 0;
  std::array<Block*, 65> idle_{};  // by size class
  std::array<int64_t, kRememberedRuns> recent_peaks_{};
  std::shared_ptr<Inbox> inbox_;
};

}  // namespace limber::vm
