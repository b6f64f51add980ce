#include "vm/watchdog.h"

#include <ctime>

#include "base/status_macros.h"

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
  if (options.poll) next_poll_ = CoarseNow() + kPollInterval;
}

absl::Status Watchdog::Check() {
  if (options_->cancelled != nullptr && options_->cancelled->load(std::memory_order_relaxed)) {
    return absl::CancelledError("the run was cancelled");
  }
  const std::chrono::steady_clock::time_point now = CoarseNow();
  if (options_->deadline && now >= *options_->deadline) {
    return absl::DeadlineExceededError("the run passed its deadline");
  }
  if (options_->poll && now >= next_poll_) {
    LIMBER_RETURN_IF_ERROR(options_->poll());
    next_poll_ = CoarseNow() + kPollInterval;
  }
  return absl::OkStatus();
}

}  // namespace limber::vm
