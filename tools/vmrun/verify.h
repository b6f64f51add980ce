#pragma once

#include <filesystem>

#include "absl/status/status.h"
#include "tools/vmrun/runner.h"

namespace limber::vmrun {

// Runs the data sets in `folder` in order, and prints a verdict on each. Fails if any does.
absl::Status Verify(Runner& runner, const std::filesystem::path& folder);

}  // namespace limber::vmrun
