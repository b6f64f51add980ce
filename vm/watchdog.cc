#include "vm/watchdog.h"

#include <ctime>

namespace limber::vm {
namespace {

// The steady clock as of the last timer tick, which is several times cheaper to read.
std::chrono::steady_clock::time_point CoarseNow() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::steady_clock::time_point(std::chrono::seconds(now.tv_sec) +
                                               std::chrono::nanoseconds(now.tv_nsec));
}

}  // namespace

void Watchdog::Arm(const RunOptions& options) {
  options_ = options.deadline || options.cancelled != nullptr || options.poll ? &options : nullptr;
  if (!options.poll) return;
  caller_ = ThisThread();
  next_poll_ = CoarseNow() + kPollInterval;
}

void Watchdog::Disarm() {
  options_ = nullptr;
  reason_.store(Reason::kNone, std::memory_order_relaxed);
  poll_exception_ = nullptr;
}

bool Watchdog::Decide() {
  if (has_stopped()) return true;
  if (options_->cancelled != nullptr && options_->cancelled->load(std::memory_order_relaxed))
    return Stop(Reason::kCancelled);
  if (!options_->deadline && !options_->poll) return false;
  const std::chrono::steady_clock::time_point now = CoarseNow();
  if (options_->deadline && now >= *options_->deadline) return Stop(Reason::kDeadline);
  return options_->poll && caller_ == ThisThread() && now >= next_poll_ && Poll();
}

bool Watchdog::Stop(Reason reason) {
  reason_.store(reason, std::memory_order_relaxed);
  return true;
}

bool Watchdog::Poll() {
  try {
    poll_status_ = options_->poll();
  } catch (...) {
    // It must not unwind through a kernel.
    poll_exception_ = std::current_exception();
  }
  next_poll_ = CoarseNow() + kPollInterval;
  return (poll_exception_ || !poll_status_.ok()) && Stop(Reason::kPoll);
}

absl::Status Watchdog::status() const {
  if (poll_exception_) std::rethrow_exception(poll_exception_);
  switch (reason_.load(std::memory_order_relaxed)) {
    case Reason::kCancelled: return absl::CancelledError("the run was cancelled");
    case Reason::kDeadline: return absl::DeadlineExceededError("the run passed its deadline");
    case Reason::kPoll: return poll_status_;
    case Reason::kNone: break;
  }
  return absl::OkStatus();
}

}  // namespace limber::vm
