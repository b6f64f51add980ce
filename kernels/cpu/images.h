#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "base/dtype.h"
#include "kernels/instruction_sets.h"

namespace limber::cpu {

// The flat image of a routine. Its entry is its first byte, and it runs at any 64-byte boundary.
struct NamedImage {
  std::string_view routine;
  std::string_view instruction_set;
  std::string_view code;

  absl::Span<const std::byte> bytes() const {
    return {reinterpret_cast<const std::byte*>(code.data()), code.size()};
  }
};

absl::Span<const NamedImage> RoutineImages();

// A routine has the name of its source file, such as "matmul". This is the name of its build for
// the tiles that multiply these types: "matmul" again for float32, or "matmul_u8_i8" and the like.
std::string TiledName(std::string_view routine, DType left, DType right);

// The image for `set`, or else for its base. Null if there is no such routine.
const NamedImage* FindImage(std::string_view routine, const InstructionSet& set,
                            absl::Span<const NamedImage> images = RoutineImages());

// For tests: the lanes and tiles of `set`, as the baseline's code. See emulated_images.h.
struct Emulation {
  InstructionSet set;
  absl::Span<const NamedImage> images;
};

}  // namespace limber::cpu
