#include "vm/frame_pool.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "vm/system_limits.h"

namespace limber::vm {

FramePool::FramePool(std::shared_ptr<const Program> program, SessionOptions options)
    : program_(std::move(program)),
      budget_(options.memory_limit > 0 ? std::make_shared<MemoryBudget>(options.memory_limit)
                                       : MemoryBudget::OfProcess(program_->device())),
      options_{.threads =
                   std::min(options.threads > 0 ? options.threads : AvailableCores(), kMaxThreads),
               .memory_limit = budget_->limit(program_->device())} {}

std::shared_ptr<FramePool> FramePool::Create(std::shared_ptr<const Program> program,
                                             SessionOptions options) {
  return {new FramePool(std::move(program), options), Destroy};
}

void FramePool::Destroy(FramePool* pool) {
  // A frame that a fork caught in the middle of a run cannot be taken apart.
  for (Frame& frame : pool->frames_) {
    if (WasLostInFork(frame.memory.claim().holder())) return;
  }
  // Another session of the same budget may be freeing a frame's idle memory.
  for (Frame& frame : pool->frames_) {
    while (!frame.memory.claim().TryTake()) std::this_thread::yield();
  }
  delete pool;
}

FramePool::Lease FramePool::Take() {
  for (Frame& frame : frames_) {
    if (frame.memory.claim().TryTake()) return {&frame, {this}};
  }
  Frame& added =
      frames_.Append(program_->executable(), options_.threads, budget_, repeatable_seeds_drawn_);
  if (&added != &*frames_.begin()) has_spare_frames_ = true;
  return {&added, {this}};
}

void FramePool::Return(Frame& frame) {
  frame.memory.claim().Release();
  auto holds_much = [&](Device device) {
    return budget_->charged(device) > Allocator::kAlwaysKeptBytes;
  };
  if (has_spare_frames_ && std::ranges::any_of(kDevices, holds_much)) ShedSpareFrames();
}

// One idle frame stays warm, and another for each run that goes on. The rest share a small
// allowance, so a burst leaves little behind even if no run follows it.
void FramePool::ShedSpareFrames() {
  int64_t warm = 1;
  for (Frame& frame : frames_) warm += frame.is_running ? 1 : 0;
  int64_t allowance = Allocator::kAlwaysKeptBytes;
  for (Frame& frame : frames_) {
    if (frame.is_running) continue;
    const bool stays_warm = warm-- > 0;
    if (stays_warm || !frame.memory.claim().TryTake()) continue;
    allowance -= frame.memory.Shed(std::max<int64_t>(allowance, 0));
    if (allowance <= 0) frame.team.ReleaseScratch();
    frame.memory.claim().Release();
  }
}

}  // namespace limber::vm
