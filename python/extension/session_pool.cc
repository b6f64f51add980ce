#include "python/extension/session_pool.h"

#include <chrono>

#include "python/extension/errors.h"
#include "python/extension/gil.h"

namespace limber::python {

SessionPool::SessionPool(std::shared_ptr<const Program> program, const SessionOptions& options)
    : program_(std::move(program)) {
  options_ = idle_.emplace_back(std::make_unique<Session>(program_, options))->options();
}

SessionPool::Lease SessionPool::Take(absl::FunctionRef<void()> interrupt) {
  if (program_->states().empty()) {
    if (idle_.empty()) idle_.push_back(std::make_unique<Session>(program_, options_));
  } else {
    while (idle_.empty()) {
      if (holders_process_ != getpid())
        Raise("Error", "the session was running when the process forked, so its state is lost");
      if (holder_ == std::this_thread::get_id()) Raise("Error", "the session is running");
      interrupt();
      const ReleasedGil released;
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    holder_ = std::this_thread::get_id();
    holders_process_ = getpid();
  }
  Lease lease(idle_.back().release(), {this});
  idle_.pop_back();
  return lease;
}

}  // namespace limber::python
