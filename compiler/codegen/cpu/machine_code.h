#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace limber {

// Optimises a module of textual IR and compiles it to a position-independent ELF object for
// `processor`, such as "x86-64-v3". Any threads may call this at once.
absl::StatusOr<std::string> CompileToObject(std::string_view module, const char* processor);

}  // namespace limber
