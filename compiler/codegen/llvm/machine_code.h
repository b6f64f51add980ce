#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

// LLVM itself. Any thread may call these.
namespace limber {

// A position-independent ELF object, for a processor such as "x86-64-v3".
absl::StatusOr<std::string> CompileToObject(std::string_view module_text, const char* triple,
                                            const char* processor);

// PTX for compute capability 8.0 and newer.
absl::StatusOr<std::string> CompileToPtx(std::string_view module_text);

}  // namespace limber
