#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "cache/compiled_model.h"

namespace limber::cache {

// Runs vmc with `input` as its standard input, and gives its standard output as a file in memory.
// So it needs no folder to write in, and leaves nothing behind if either process is killed.
absl::StatusOr<Descriptor> RunCompiler(std::vector<std::string> command, std::string_view input,
                                       const Poll& poll);

}  // namespace limber::cache
