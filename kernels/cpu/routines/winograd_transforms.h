#pragma once

#include "kernels/cpu/tiles/vector.h"

// Winograd's F(4, 3) in one dimension: 4 outputs of a 3-tap filter from 6 products, which are
// values of polynomials at 0, a, -a, b, -b and infinity.
namespace limber::cpu::winograd {

inline constexpr int kOutputs = 4;
inline constexpr int kPoints = 6;

// These round several times less than the usual 1 and 2, and their powers are exact.
inline constexpr float kA = 0.625f;
inline constexpr float kB = 1.5f;
inline constexpr float kA2 = kA * kA;
inline constexpr float kB2 = kB * kB;

LIMBER_INLINE void TransformFilter(const Vector (&g)[3], Vector (&u)[kPoints]) {
  const Vector even_a = MulAdd(kA2, g[2], g[0]);
  const Vector even_b = MulAdd(kB2, g[2], g[0]);
  u[0] = g[0];
  u[1] = MulAdd(kA, g[1], even_a);
  u[2] = MulAdd(-kA, g[1], even_a);
  u[3] = MulAdd(kB, g[1], even_b);
  u[4] = MulAdd(-kB, g[1], even_b);
  u[5] = g[2];
}

// Row i has the coefficients of the polynomial whose roots are the other finite points.
LIMBER_INLINE void TransformInput(const Vector (&d)[kPoints], Vector (&v)[kPoints]) {
  const Vector even_a = MulAdd(-kB2, d[2], d[4]);
  const Vector odd_a = MulAdd(-kB2, d[1], d[3]);
  const Vector even_b = MulAdd(-kA2, d[2], d[4]);
  const Vector odd_b = MulAdd(-kA2, d[1], d[3]);
  v[0] = MulAdd(kA2 * kB2, d[0], MulAdd(-kA2 - kB2, d[2], d[4]));
  v[1] = MulAdd(kA, odd_a, even_a);
  v[2] = MulAdd(-kA, odd_a, even_a);
  v[3] = MulAdd(kB, odd_b, even_b);
  v[4] = MulAdd(-kB, odd_b, even_b);
  v[5] = MulAdd(kA2 * kB2, d[1], MulAdd(-kA2 - kB2, d[3], d[5]));
}

// Also divides by each of those polynomials at its own point, which the filter is thus spared.
LIMBER_INLINE void TransformOutput(const Vector (&m)[kPoints], Vector (&y)[kOutputs]) {
  constexpr float kScaleA = 1 / (2 * kA2 * (kA2 - kB2));
  constexpr float kScaleB = 1 / (2 * kB2 * (kB2 - kA2));
  const Vector even_a = (m[1] + m[2]) * Splat(kScaleA);
  const Vector odd_a = (m[1] - m[2]) * Splat(kScaleA * kA);
  const Vector even_b = m[3] + m[4];
  const Vector odd_b = m[3] - m[4];
  y[0] = MulAdd(1 / (kA2 * kB2), m[0], MulAdd(kScaleB, even_b, even_a));
  y[1] = MulAdd(kScaleB * kB, odd_b, odd_a);
  y[2] = MulAdd(kScaleB * kB2, even_b, even_a * Splat(kA2));
  y[3] = MulAdd(kScaleB * kB * kB2, odd_b, MulAdd(kA2, odd_a, m[5]));
}

}  // namespace limber::cpu::winograd
