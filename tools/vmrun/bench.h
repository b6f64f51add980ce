#pragma once

#include <chrono>
#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "tools/vmrun/feed.h"
#include "tools/vmrun/runner.h"

namespace limber::vmrun {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// Such as "1.25 ms".
std::string FormatTime(Seconds time);

// Runs the feeds in turn for about `duration`, and prints each one's times. The first call is only
// that if `runner` has not run before.
absl::Status Bench(Runner& runner, absl::Span<const Feed> feeds, Seconds duration);

}  // namespace limber::vmrun
