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
  Inbox(std::shared_ptr<MemoryBudget> budget, Device device)
      : budget_(std::move(budget)), device_(device) {}
  ~Inbox() {
    TakeEach([&](Block* block) {
      budget_->Refund(device_, Footprint(*block));
      delete block;
    });
  }

  void Put(Block* block) {
    const int64_t bytes = Footprint(*block);
    if (room_.fetch_sub(bytes, std::memory_order_relaxed) < bytes ||
        !budget_->TryCharge(device_, bytes)) {
      room_.fetch_add(bytes, std::memory_order_relaxed);
      delete block;
      return;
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

 private:
  std::shared_ptr<MemoryBudget> budget_;
  Device device_;
  std::atomic<Block*> first_ = nullptr;
  std::atomic<int64_t> room_ = 0;
};

Allocator::Allocator(const std::shared_ptr<MemoryBudget>& budget, MemoryBudget::Account& account,
                     Watchdog& watchdog, cuda::Queue* gpu)
    : budget_(*budget),
      account_(account),
      watchdog_(watchdog),
      gpu_(gpu),
      inbox_(std::make_shared<Inbox>(budget, device_)) {}

Allocator::~Allocator() { Shed(0); }

void Allocator::BeginRun() {
  ++run_;
  peak_bytes_ = 0;
  CollectReturnedOutputs();
}

void Allocator::CollectReturnedOutputs() {
  inbox_->TakeEach([&](Block* block) {
    block->references = 0;
    KeepIdle(block);
  });
}

int64_t Allocator::Shed(int64_t bytes) {
  inbox_->SetRoom(0);
  CollectReturnedOutputs();
  TrimTo(bytes);
  return idle_bytes_;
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
  idle_bound_ = std::min(limit_, kAlwaysKeptBytes + 2 * repeated);
  TrimIdle();
  inbox_->SetRoom(guards_pages() ? 0 : idle_bound_ - idle_bytes_);
}

bool Allocator::Resize(Block& block, int64_t bytes) {
  const bool may_grow = !guards_pages() &&
                        std::cmp_less_equal(bytes, size_t{1} << block.size_class) &&
                        WithinLimit(bytes - block.bytes);
  if (bytes > block.bytes && !may_grow) return false;
  if (bytes > block.touched && !Touch(block, bytes)) return false;
  live_bytes_ += bytes - std::exchange(block.bytes, bytes);
  return true;
}

std::string Allocator::ExplainRefusal(int64_t bytes) const {
  if (bytes < 0) return absl::StrCat("the size is negative, ", bytes, " bytes");
  if (WithinLimit(bytes)) {
    if (was_refused_by_budget_) {
      return absl::StrCat(bytes,
                          " bytes are needed, but other runs and states hold too much of the "
                          "session's memory limit of ",
                          limit_);
    }
    if (gpu_ == nullptr) return absl::StrCat("out of memory for ", bytes, " bytes");
    return absl::StrCat("the GPU is out of memory for ", bytes, " bytes; ",
                        cuda::kOutOfMemoryRemedy);
  }
  const bool saturated = bytes == std::numeric_limits<int64_t>::max();
  return absl::StrCat(saturated ? "more than " : "", bytes, " bytes are needed and ", live_bytes_,
                      " are in use, but the session's memory limit is ", limit_);
}

std::shared_ptr<void> Allocator::HandOver(Block* block) {
  live_bytes_ -= LiveBytes(*block);
  budget_.Refund(device_, Footprint(*block));
  return std::shared_ptr<Block>(block, [inbox = inbox_](Block* done) { inbox->Put(done); });
}

void Allocator::Park(Block& block) {
  block.allocator = nullptr;
  live_bytes_ -= LiveBytes(block);
  // Reusing an idle block leaves less spare than this, so the state has been cut short.
  const auto spare_bytes =
      static_cast<size_t>(std::max<int64_t>(block.touched - 4 * block.bytes, 0));
  if (spare_bytes >= kMappedBytes && gpu_ == nullptr && !guards_pages()) {
    ReleasePages(block.memory, block.bytes, block.touched);
    budget_.Refund(device_, std::exchange(block.touched, block.bytes) - block.bytes);
  }
  budget_.Park(device_, Footprint(block));
}

void Allocator::Adopt(Block& block) {
  block.allocator = this;
  block.last_run = run_;
  live_bytes_ += LiveBytes(block);
  budget_.Park(device_, -Footprint(block));
}

void Allocator::DestroyParked(Block* block, MemoryBudget& budget, Device device) {
  budget.Park(device, -Footprint(*block));
  budget.Refund(device, Footprint(*block));
  delete block;
}

bool Allocator::Charge(int64_t charge, int64_t bytes) {
  was_refused_by_budget_ = false;
  if (budget_.TryCharge(device_, charge)) return true;
  const int64_t excess = charge - (limit_ - budget_.charged(device_));
  Shed(std::max<int64_t>(idle_bytes_ - excess, 0));
  if (budget_.TryCharge(device_, charge)) return true;
  Shed(0);
  was_refused_by_budget_ =
      !budget_.AwaitCharge(account_, {device_, charge, live_bytes_, bytes}, watchdog_);
  return !was_refused_by_budget_;
}

Block* Allocator::Create(int size_class, int64_t bytes) {
  DropOutgrown(size_class, bytes);
  const int64_t footprint = bytes + kOverheadBytes;
  if (!Charge(footprint, footprint)) return nullptr;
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
  Block* const block = !memory ? nullptr
                               : new (std::nothrow) Block{.allocator = this,
                                                          .memory = std::move(memory),
                                                          .size_class = size_class,
                                                          .touched = bytes};
  if (block == nullptr) {
    budget_.Refund(device_, footprint);
  } else if (gpu_ == nullptr) {
    AdviseHugePages(block->memory, bytes);
  }
  return block;
}

void Allocator::Discard(Block* block) {
  // The queue keeps any error for the run's own wait.
  if (gpu_ != nullptr) gpu_->Wait().IgnoreError();
  const int64_t footprint = Footprint(*block);
  delete block;
  budget_.Refund(device_, footprint);
}

bool Allocator::Touch(Block& block, int64_t bytes) {
  if (!Charge(bytes - block.touched, block.references > 0 ? bytes - block.bytes : bytes))
    return false;
  if (gpu_ == nullptr && bytes / kHugePageBytes > block.touched / kHugePageBytes)
    AdviseHugePages(block.memory, bytes);
  block.touched = bytes;
  return true;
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
