#pragma once

#include <cstddef>
#include <string_view>

#include "absl/types/span.h"

namespace limber::cpu {

enum class InstructionSet { kAvx2, kAvx512 };

// The flat image of a routine, by the name of its source file: "matmul", "attention" and so on.
// Its entry is its first byte, and it runs at any 64-byte boundary.
absl::Span<const std::byte> RoutineImage(std::string_view name, InstructionSet set);

}  // namespace limber::cpu
