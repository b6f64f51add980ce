#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "tools/vmrun/bench.h"
#include "vm/session.h"

namespace limber::vmrun {

struct TracedRun {
  std::string_view label;
  Clock::time_point start;
  Clock::time_point end;
  std::vector<KernelEvent> kernels;
};

// Writes Chrome's JSON trace format, which Perfetto opens: a slice for each run, over its kernels.
absl::Status WriteTrace(const std::string& path, absl::Span<const TracedRun> runs);

}  // namespace limber::vmrun
