#include "tools/vmrun/bench.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "tools/command_line.h"
#include "vm/value_views.h"

namespace limber::vmrun {
namespace {

constexpr size_t kMinRounds = 5;
constexpr size_t kMaxCalls = 10'000'000;  // bounds the memory for their times

// The smallest time that at least `fraction` of the sorted `times` do not exceed.
Seconds Percentile(const std::vector<Seconds>& times, double fraction) {
  return times[static_cast<size_t>(std::ceil(fraction * static_cast<double>(times.size()))) - 1];
}

}  // namespace

std::string FormatTime(Seconds time) {
  if (time.count() >= 1) return absl::StrFormat("%.4g s", time.count());
  if (time.count() >= 1e-3) return absl::StrFormat("%.4g ms", time.count() * 1e3);
  return absl::StrFormat("%.4g us", time.count() * 1e6);
}

absl::Status Bench(Runner& runner, absl::Span<const Feed> feeds, Seconds duration) {
  std::deque<std::vector<OwnedValue>> values;
  std::deque<ValueViews> inputs;
  for (const Feed& feed : feeds) {
    LIMBER_ASSIGN_OR_RETURN(values.emplace_back(), InputsForRun(runner.program(), feed));
    inputs.emplace_back(values.back());
  }
  std::vector<std::vector<Seconds>> times(feeds.size());
  const auto run_round = [&]() -> absl::Status {
    LIMBER_RETURN_IF_ERROR(runner.session().ResetState());
    for (size_t feed = 0; feed < feeds.size(); ++feed) {
      const Clock::time_point start = Clock::now();
      LIMBER_RETURN_IF_ERROR(runner.Run(inputs[feed].span()).status());
      times[feed].emplace_back(Clock::now() - start);
    }
    return absl::OkStatus();
  };

  LIMBER_RETURN_IF_ERROR(run_round());
  const Clock::time_point start = Clock::now();
  for (size_t round = 0;
       round < kMinRounds || (Clock::now() - start < duration && round * feeds.size() < kMaxCalls);
       ++round) {
    LIMBER_RETURN_IF_ERROR(run_round());
  }

  absl::PrintF("%10s %10s %10s %9s  %s\n", "median", "p99", "first call", "calls", "inputs");
  for (size_t feed = 0; feed < feeds.size(); ++feed) {
    std::vector<Seconds> warm(times[feed].begin() + 1, times[feed].end());
    std::ranges::sort(warm);
    absl::PrintF("%10s %10s %10s %9d  %s\n", FormatTime(Percentile(warm, 0.5)),
                 FormatTime(Percentile(warm, 0.99)), FormatTime(times[feed].front()), warm.size(),
                 Printable(feeds[feed].label));
  }
  return absl::OkStatus();
}

}  // namespace limber::vmrun
