#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "vm/frame.h"
#include "vm/growing_list.h"
#include "vm/memory_budget.h"

namespace limber::vm {

// What a Session and its States share: a Frame for each run that has gone on at the same time.
class FramePool {
 public:
  // The options have their defaults filled in.
  static std::shared_ptr<FramePool> Create(std::shared_ptr<const Program> program,
                                           SessionOptions options);

  struct GiveBack {
    void operator()(Frame* frame) const { pool->Return(*frame); }
    FramePool* pool;
  };
  using Lease = std::unique_ptr<Frame, GiveBack>;

  // The oldest idle frame, so that the others go cold when the load falls.
  Lease Take();

  const Program& program() const { return *program_; }
  const SessionOptions& options() const { return options_; }
  MemoryBudget& budget() const { return *budget_; }

 private:
  FramePool(std::shared_ptr<const Program> program, SessionOptions options);

  static void Destroy(FramePool* pool);
  void Return(Frame& frame);
  void ShedSpareFrames();

  std::shared_ptr<const Program> program_;
  std::shared_ptr<MemoryBudget> budget_;
  SessionOptions options_;
  std::atomic<uint64_t> repeatable_seeds_drawn_ = 0;
  std::atomic<bool> has_spare_frames_ = false;
  GrowingList<Frame> frames_;
};

}  // namespace limber::vm
