#include "vm/allocator.h"

#include <atomic>
#include <limits>
#include <new>
#include <utility>

#include "absl/strings/str_cat.h"
#include "vm/cuda/queue.h"

namespace limber::vm {

// Where outputs wait for the session's next run. It has no lock, which a fork could leave held.
class Allocator::Inbox {
 public:
  ~Inbox() { Close(); }

  void Put(Block* block) {
    if (room_.fetch_sub(Footprint(*block), std::memory_order_relaxed) < Footprint(*block)) {
      room_.fetch_add(Footprint(*block), std::memory_order_relaxed);
      return Destroy(block);
    }
    block->next = first_.load(std::memory_order_relaxed);
    while (!first_.compare_exchange_weak(block->next, block, std::memory_order_release)) {
    }
  }

  void TakeEach(auto take) {
    if (first_.load(std::memory_order_relaxed) == nullptr) return;
    Block* block = first_.exchange(nullptr, std::memory_order_acquire);
    while (block != nullptr) take(std::exchange(block, block->next));
  }

  void SetRoom(int64_t bytes) { room_.store(bytes, std::memory_order_relaxed); }

  void Close() {
    SetRoom(0);
    TakeEach(Destroy);
  }

 private:
  std::atomic<Block*> first_ = nullptr;
  std::atomic<int64_t> room_ = 0;
};

Allocator::Allocator(int64_t limit, GuardPages guard, cuda::Queue* gpu)
    : limit_(limit), guard_(guard), gpu_(gpu), inbox_(std::make_shared<Inbox>()) {}

Allocator::~Allocator() {
  TrimTo(0);
  inbox_->Close();
}

void Allocator::BeginRun() {
  ++run_;
  peak_bytes_ = 0;
  inbox_->TakeEach([&](Block* block) { KeepIdle(block); });
}

void Allocator::EndRun() {
  // The second-highest peak: one huge request leaves nothing behind, and a habit stays warm.
  recent_peaks_[run_ % kRememberedRuns] = peak_bytes_;
  int64_t highest = 0;
  int64_t repeated = 0;
  for (const int64_t peak : recent_peaks_) {
    repeated = std::max(repeated, std::min(highest, peak));
    highest = std::max(highest, peak);
  }
  const int64_t bound = std::min(limit_, kAlwaysKeptBytes + 2 * repeated);
  TrimTo(bound);
  inbox_->SetRoom(guards_pages() ? 0 : bound - idle_bytes_);
}

bool Allocator::Grow(Block& block, int64_t bytes) {
  if (bytes <= block.bytes) return true;
  if (guards_pages() || std::cmp_greater(bytes, size_t{1} << block.size_class) ||
      !WithinLimit(bytes - block.bytes)) {
    return false;
  }
  if (bytes > block.touched) Touch(block, bytes);
  live_bytes_ += bytes - std::exchange(block.bytes, bytes);
  return true;
}

std::string Allocator::ExplainRefusal(int64_t bytes) const {
  if (bytes < 0) return absl::StrCat("the size is negative, ", bytes, " bytes");
  if (WithinLimit(bytes)) {
    if (gpu_ == nullptr) return absl::StrCat("out of memory for ", bytes, " bytes");
    return absl::StrCat("the GPU is out of memory for ", bytes, " bytes; ",
                        cuda::kOutOfMemoryRemedy);
  }
  const bool saturated = bytes == std::numeric_limits<int64_t>::max();
  return absl::StrCat(saturated ? "more than " : "", bytes, " bytes are needed and ", live_bytes_,
                      " are in use, but the session's memory limit is ", limit_);
}

std::shared_ptr<void> Allocator::HandOver(Block* block) {
  live_bytes_ -= block->bytes + kOverheadBytes;
  return std::shared_ptr<Block>(block, [inbox = inbox_](Block* done) { inbox->Put(done); });
}

Block* Allocator::Create(int size_class, int64_t bytes) {
  DropOutgrown(size_class, bytes);
  TrimTo(limit_ - live_bytes_ - bytes);
  const size_t capacity = guards_pages() ? bytes : size_t{1} << size_class;
  auto allocate = [&] {
    return gpu_ == nullptr ? AllocateSystemMemory(capacity, guard_)
                           : cuda::AllocateMemory(capacity);
  };
  SystemMemory memory = allocate();
  if (!memory && idle_bytes_ > 0) {
    TrimTo(0);
    memory = allocate();
  }
  if (!memory) return nullptr;
  return new (std::nothrow)
      Block{.allocator = this, .memory = std::move(memory), .size_class = size_class};
}

void Allocator::Destroy(Block* block) { delete block; }

void Allocator::Discard(Block* block) {
  // The queue keeps any error for the run's own wait.
  if (gpu_ != nullptr) gpu_->Wait().IgnoreError();
  Destroy(block);
}

void Allocator::Touch(Block& block, int64_t bytes) {
  if (gpu_ == nullptr && bytes / kHugePageBytes > block.touched / kHugePageBytes)
    AdviseHugePages(block.memory, bytes);
  block.touched = bytes;
}

// Pays for a new block with smaller ones that the last run did not use, which keeps the peak near
// the demand when shapes grow.
void Allocator::DropOutgrown(int size_class, int64_t bytes) {
  const int64_t goal = idle_bytes_ - bytes;
  for (int smaller = size_class - 1; size_t{1} << smaller >= kMappedBytes; --smaller) {
    while (idle_bytes_ > goal && idle_[smaller] != nullptr && idle_[smaller]->last_run < run_ - 1) {
      Discard(TakeIdle(smaller));
    }
  }
}

void Allocator::Trim(int64_t bytes, int64_t run) {
  for (auto list = idle_.rbegin(); list != idle_.rend(); ++list) {
    for (Block** link = &*list; *link != nullptr && idle_bytes_ > bytes;) {
      if ((*link)->last_run < run) {
        idle_bytes_ -= Footprint(**link);
        Discard(std::exchange(*link, (*link)->next));
      } else {
        link = &(*link)->next;
      }
    }
  }
}

void Allocator::TrimTo(int64_t bytes) {
  if (idle_bytes_ <= bytes) return;
  Trim(bytes, run_);
  Trim(bytes, run_ + 1);
}

}  // namespace limber::vm
