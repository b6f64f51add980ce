#pragma once

#include "kernels/cpu/tiles/register_tile.h"

#if defined(__AVX512VNNI__)
#define LIMBER_VNNI(instruction) _mm512_##instruction##_epi32
#elif defined(__AVXVNNI__)
#define LIMBER_VNNI(instruction) _mm256_##instruction##_avx_epi32
#else  // The tests' build, for any machine.
#include "simde/x86/avx512/dpbusd.h"
#include "simde/x86/avx512/dpwssd.h"
#define LIMBER_VNNI(instruction) simde_mm256_##instruction##_epi32
#endif

// VNNI adds the products of a step to an int32 in one instruction, without saturating.
namespace limber::cpu {

template <int kStep>
struct VnniTile : RegisterTile<VnniTile<kStep>, Word, kStep> {
  static LIMBER_INLINE Vector LoadRight(const Word* from) { return Load(from); }

  static LIMBER_INLINE Vector MultiplyAdd(Vector x, Vector w, Vector sum) {
    const auto dot = [](auto... bits) {
      return kStep == 2 ? LIMBER_VNNI(dpwssd)(bits...) : LIMBER_VNNI(dpbusd)(bits...);
    };
    return Map(
        [&](auto... registers) {
          return FromBits(hn::Vec<decltype(kIntegers)>{dot(BitsAs<int32_t>(registers).raw...)});
        },
        sum, x, w);
  }
};

using VnniPairTile = VnniTile<2>;
using VnniByteTile = VnniTile<4>;

}  // namespace limber::cpu
