#pragma once

#include <string>

#include "vm/program.h"

namespace limber {

// Text for people: the signature, size constraints, memory formulas, shape functions and bytecode.
std::string Inspect(const Program& program);

}  // namespace limber
