#include <bit>
#include <cstdint>

#include "kernels/abi.h"
#include "kernels/cpu/routines.h"
#include "kernels/cpu/routines/tasks.h"
#include "kernels/cpu/tiles/vector.h"

namespace limber::cpu {
namespace {

constexpr int64_t kWordBits = 64;

// A bit for each of the first flags, of which `count` are left.
LIMBER_INLINE uint64_t BitsOf(const uint8_t* flags, int64_t count) {
  constexpr hn::ScalableTag<uint8_t> kBytes;
  constexpr int64_t kStep = hn::MaxLanes(kBytes);
  uint64_t bits = 0;
  if (count < kWordBits) {
    for (int64_t i = 0; i < count; ++i) bits |= uint64_t{flags[i] != 0} << i;
    return bits;
  }
  LIMBER_UNROLL for (int64_t i = 0; i < kWordBits; i += kStep) {
    bits |= hn::BitsFromMask(kBytes, hn::Ne(hn::LoadU(kBytes, flags + i), hn::Zero(kBytes))) << i;
  }
  return bits;
}

}  // namespace

LIMBER_ENTRY(const abi::Launch* launch, const TruePositionsArguments* arguments) {
  const auto [length, count, flags, positions] = *arguments;
  StopCheck stops(launch);
  int64_t found = 0;
  for (int64_t first = 0; first < length && found < count && !stops.After(kWordBits);
       first += kWordBits) {
    for (uint64_t bits = BitsOf(flags + first, length - first); bits != 0 && found < count;
         bits &= bits - 1) {
      positions[found++] = first + std::countr_zero(bits);
    }
  }
  // The flags may be a caller's, who could have changed them since they were counted.
  while (found < count) positions[found++] = 0;
}

}  // namespace limber::cpu
