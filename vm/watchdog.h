#pragma once

#include <chrono>

#include "absl/status/status.h"
#include "vm/session.h"

namespace limber::vm {

// Decides, between kernels and between trips of a loop, whether a run must stop.
class Watchdog {
 public:
  // Borrows `options` for the run.
  void Arm(const RunOptions& options);

  bool armed() const { return options_ != nullptr; }

  // Only while it is armed.
  absl::Status Check();

 private:
  const RunOptions* options_ = nullptr;
  std::chrono::steady_clock::time_point next_poll_;
};

}  // namespace limber::vm
