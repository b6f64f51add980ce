#pragma once

#include <atomic>
#include <chrono>
#include <exception>

#include "absl/status/status.h"
#include "vm/claim.h"
#include "vm/session.h"

namespace limber::vm {

// Decides whether a run must stop. A kernel that is told so leaves its results unfinished, so the
// decision stands until the next run.
class Watchdog {
 public:
  // Borrows `options` until Disarm. Their poll callback is only called on this thread.
  void Arm(const RunOptions& options);
  void Disarm();

  // These two are for any thread that works on the run.
  bool ShouldStop() { return options_ != nullptr && Decide(); }
  bool has_stopped() const { return reason_.load(std::memory_order_relaxed) != Reason::kNone; }

  // Why the run has stopped, or OK. It rethrows what the poll callback threw.
  absl::Status status() const;

 private:
  enum class Reason : uint8_t { kNone, kCancelled, kDeadline, kPoll };

  bool Decide();
  bool Stop(Reason reason);
  bool Poll();

  const RunOptions* options_ = nullptr;  // null if nothing can stop the run
  std::atomic<Reason> reason_ = Reason::kNone;
  ThreadToken caller_ = kNoThread;
  std::chrono::steady_clock::time_point next_poll_;
  absl::Status poll_status_;
  std::exception_ptr poll_exception_;
};

}  // namespace limber::vm
