#pragma once

#include "kernels/cpu/images.h"

namespace limber::cpu {

// The routines of every instruction set as the baseline's code, so that any machine can test
// their lanes and tiles.
absl::Span<const NamedImage> EmulatedImages();

}  // namespace limber::cpu
