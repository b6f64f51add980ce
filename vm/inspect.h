#pragma once

#include <string>

#include "vm/program.h"

namespace limber {

// Text for people: the signature, size constraints, memory formulas, shape functions and bytecode.
std::string Inspect(const Program& program);
// The same of a file, even if it is for a GPU that this machine lacks.
absl::StatusOr<std::string> InspectFile(const std::string& path);

}  // namespace limber
