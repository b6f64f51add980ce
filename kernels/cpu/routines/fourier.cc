// Stockham's transform, in mixed radices. Before each pass a row holds `sequences` decimated
// sequences, with bin k of sequence r at k * sequences + r. A pass merges `radix` of them into one,
// so its vectors run along r.

#include <cstdint>
#include <type_traits>
#include <utility>

#include "kernels/cpu/routines/tasks.h"
#include "kernels/cpu/rows.h"
#include "kernels/cpu/tiles/vector.h"

namespace limber::cpu {
namespace {

constexpr int64_t kWidth = 4;
using Doubles = double __attribute__((vector_size(kWidth * sizeof(double))));

// `kCount` adjacent numbers: 1 or kWidth.
template <int kCount>
struct Complex {
  using Part = std::conditional_t<kCount == 1, double, Doubles>;

  Part real;
  Part imaginary;

  LIMBER_INLINE Complex operator+(Complex z) const {
    return {real + z.real, imaginary + z.imaginary};
  }
  LIMBER_INLINE Complex operator-(Complex z) const {
    return {real - z.real, imaginary - z.imaginary};
  }
  template <int kOne>
  LIMBER_INLINE Complex operator*(Complex<kOne> z) const {
#pragma clang fp contract(on)
    return {real * z.real - imaginary * z.imaginary, real * z.imaginary + imaginary * z.real};
  }
};

struct Row {
  double* real;
  double* imaginary;

  template <int kCount = 1>
  LIMBER_INLINE Complex<kCount> At(int64_t i) const {
    Complex<kCount> z;
    __builtin_memcpy(&z.real, real + i, sizeof(z.real));
    __builtin_memcpy(&z.imaginary, imaginary + i, sizeof(z.imaginary));
    return z;
  }
  template <int kCount>
  LIMBER_INLINE void Set(int64_t i, Complex<kCount> z) const {
    __builtin_memcpy(real + i, &z.real, sizeof(z.real));
    __builtin_memcpy(imaginary + i, &z.imaginary, sizeof(z.imaginary));
  }
};

struct Pass {
  Row from;
  Row to;
  Row roots;
  int64_t radix;
  int64_t bins;       // of each sequence before the pass
  int64_t sequences;  // after it

  int64_t spacing() const { return bins * sequences; }
};

// `kRadix` is 0 for a radix that only the pass knows.
template <int kRadix, int kCount>
LIMBER_INLINE void Butterfly(const Pass& pass, const Complex<1>* twiddles, int64_t k, int64_t r) {
  const int64_t radix = kRadix == 0 ? pass.radix : kRadix;
  Complex<kCount> x[kRadix == 0 ? kLargestRadix : kRadix];
  for (int64_t p = 0; p < radix; ++p) {
    x[p] = pass.from.At<kCount>((k * radix + p) * pass.sequences + r);
    if (p > 0) x[p] = x[p] * twiddles[p];
  }
  const auto set = [&](int64_t j, Complex<kCount> z) __attribute__((always_inline)) {
    pass.to.Set(j * pass.spacing() + k * pass.sequences + r, z);
  };
  if constexpr (kRadix == 2) {
    set(0, x[0] + x[1]);
    set(1, x[0] - x[1]);
  } else if constexpr (kRadix == 4) {
    // The first root is i or -i.
    const double turn = twiddles[0].imaginary;
    const Complex<kCount> odd = x[1] - x[3];
    const Complex<kCount> turned = {odd.imaginary * -turn, odd.real * turn};
    set(0, (x[0] + x[2]) + (x[1] + x[3]));
    set(1, (x[0] - x[2]) + turned);
    set(2, (x[0] + x[2]) - (x[1] + x[3]));
    set(3, (x[0] - x[2]) - turned);
  } else {
    for (int64_t j = 0; j < radix; ++j) {
      Complex<kCount> sum = x[0];
      for (int64_t p = 1, power = j; p < radix; ++p, power += j - (power + j >= radix ? radix : 0))
        sum = sum + (j == 0 ? x[p] : x[p] * pass.roots.At(power * pass.spacing()));
      set(j, sum);
    }
  }
}

template <int kRadix>
void Run(const Pass& shared) {
  const Pass pass = shared;
  const int64_t radix = kRadix == 0 ? pass.radix : kRadix;
  Complex<1> twiddles[kRadix == 0 ? kLargestRadix : kRadix];
  twiddles[0] = pass.roots.At(pass.spacing());
  for (int64_t k = 0; k < pass.bins; ++k) {
    for (int64_t p = 1; p < radix; ++p) twiddles[p] = pass.roots.At(p * k * pass.sequences);
    int64_t r = 0;
    for (; r + kWidth <= pass.sequences; r += kWidth)
      Butterfly<kRadix, kWidth>(pass, twiddles, k, r);
    for (; r < pass.sequences; ++r) Butterfly<kRadix, 1>(pass, twiddles, k, r);
  }
}

// Fours come last, so that all but the last pass have whole vectors.
int64_t NextRadix(int64_t sequences) {
  for (int64_t radix = 3; radix <= kLargestRadix; radix += 2) {
    if (sequences % radix == 0) return radix;
  }
  return __builtin_ctzll(sequences) % 2 == 1 ? 2 : 4;
}

struct Plan {
  explicit Plan(int64_t length) {
    for (; length > 1; length /= radices[passes++]) radices[passes] = NextRadix(length);
  }

  int64_t passes = 0;
  int64_t radices[32];
};

// The passes write to `spectrum` and `spare` in turn, so that the last one writes to `spectrum`.
void Transform(const abi::Launch* launch, const Plan& plan, int64_t length, Row roots, Row signal,
               Row spectrum, Row spare) {
  if (plan.passes == 0) return spectrum.Set(0, signal.At(0));
  if (plan.passes % 2 == 0) std::swap(spectrum, spare);
  Pass pass = {
      .from = signal, .to = spectrum, .roots = roots, .radix = 1, .bins = 1, .sequences = length};
  StopCheck stops(launch);
  for (int64_t i = 0; i < plan.passes && !stops.After(length); ++i) {
    pass.radix = plan.radices[i];
    pass.sequences /= pass.radix;
    if (pass.radix == 4) {
      Run<4>(pass);
    } else if (pass.radix == 2) {
      Run<2>(pass);
    } else if (pass.radix == 3) {
      Run<3>(pass);
    } else if (pass.radix == 5) {
      Run<5>(pass);
    } else {
      Run<0>(pass);
    }
    pass.bins *= pass.radix;
    pass.from = std::exchange(pass.to, spare);
    spare = pass.from;
  }
}

struct Scratch {
  double parts[2 * kLongestRowInScratch];
};

}  // namespace

LIMBER_ENTRY(const abi::Launch* launch, const FourierArguments* arguments) {
  const FourierArguments& a = *arguments;
  const Plan plan(a.length);
  const auto row_of = [&](const double* planes, int64_t rows, int64_t row) {
    auto* const real = const_cast<double*>(planes) + row * a.length;
    return Row{real, real + rows * a.length};
  };
  const auto cycles = static_cast<double>(2 * a.rows * a.length * plan.passes);
  ForEachUnit<Scratch>(
      launch, ThreadsFor(launch, cycles), a.rows, [&](int64_t row, Scratch& scratch) {
        Transform(launch, plan, a.length, row_of(a.roots, 1, 0), row_of(a.planes, a.rows, row),
                  row_of(a.spectra, a.rows, row),
                  a.length <= kLongestRowInScratch ? row_of(scratch.parts, 1, 0)
                                                   : row_of(a.workspace, a.rows, row));
      });
}

}  // namespace limber::cpu
