#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "tools/vmrun/bench.h"
#include "tools/vmrun/feed.h"
#include "tools/vmrun/runner.h"

namespace limber::vmrun {

// Runs the feeds in turn for about `duration`, and prints where a warm run's time goes. Then writes
// a trace of one more run of each.
absl::Status Profile(Runner& runner, absl::Span<const Feed> feeds, Seconds duration,
                     const std::string& trace_path);

}  // namespace limber::vmrun
