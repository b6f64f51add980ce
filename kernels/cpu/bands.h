#pragma once

#include <cstdint>

#include "kernels/abi.h"
#include "kernels/cpu/routines.h"

// The arguments of the "bands" routine. See routines.h for how it is called.
namespace limber::cpu {

// A call of another routine, which reads the result of the stage before it. Both are channels-last
// images, in which a product's rows are the pixels.
template <template <typename> typename As>
struct StageOf {
  As<void (*)(const abi::Launch*, const Range* pixels)> run;  // for whole lines
  ConvolutionAxisOf<As> height;
  As<int64_t> width;
  As<int64_t> pixel_bytes;
  // The number of its buffer. Except in the last stage, only a small part of that may be written.
  As<int64_t> result;
};
using Stage = StageOf<Plain>;

// Takes a few lines at a time through all stages, so that what lies between stays in the cache.
template <template <typename> typename As>
struct BandsCall {
  As<int64_t> buffers;  // of the launch
  As<int64_t> images;
  As<int64_t> stages;
  // The stages follow.
};
using BandsArguments = BandsCall<Plain>;

inline constexpr int64_t kMostStages = 3;

// What one band of a stage's result should take of the second-level cache.
inline constexpr int64_t kBandBytes = 192 << 10;

}  // namespace limber::cpu
