#pragma once

#include <chrono>
#include <cstddef>
#include <string_view>

namespace limber {

// Tells on standard error what a long compilation is doing, at most once a second. A short one says
// nothing.
class Progress {
 public:
  explicit Progress(bool quiet) : quiet_(quiet) {}

  void Report(std::string_view stage, size_t done = 0, size_t total = 0);

 private:
  using Clock = std::chrono::steady_clock;

  bool quiet_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_report_ = start_;
  std::string_view last_stage_;
};

}  // namespace limber
