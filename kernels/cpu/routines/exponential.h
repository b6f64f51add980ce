#pragma once

#include <cstdint>
#include <numbers>

#include "kernels/cpu/tiles/vector.h"

// The exponential and the functions made from it. Each takes NaN to NaN.
namespace limber::cpu {

// Below this, exp is subnormal and counts as 0.
inline constexpr float kExpFloor = -87.3f;

// exp(x) = scale * (1 + fraction), where scale is a power of 2.
struct ExpParts {
  Register scale;
  Register fraction;
};

// The same for exp(x) / 2^halvings.
constexpr float ExpFloor(float halvings) {
  return kExpFloor + halvings * std::numbers::ln2_v<float>;
}

// Of exp(x) / 2^halvings, for x from ExpFloor(halvings) to 0.
LIMBER_INLINE ExpParts SplitExp(Register x, float halvings = 0) {
  const auto all = [](float value) { return hn::Set(kFloats, value); };
  // Adding this rounds to an integer, and leaves that with the exponent's bias in the low bits.
  const Register shifter = all(0x1.8p23f + 127 - halvings);
  const Register shifted = hn::MulAdd(x, all(1.44269504f), shifter);
  const Register n = hn::Sub(shifted, shifter);
  // ln 2 is taken in two parts.
  const Register r =
      hn::NegMulAdd(n, all(-1.90465430e-9f), hn::NegMulAdd(n, all(0x1.62e43p-1f), x));
  // Minimax for (exp(r) - 1 - r) / r^2 on |r| <= ln 2 / 2, highest power first.
  constexpr float kCoefficients[] = {0.00138144672f, 0.00836878084f, 0.0416683927f, 0.166665196f,
                                     0.49999994f};
  Register sum = all(kCoefficients[0]);
  LIMBER_UNROLL for (int i = 1; i < 5; ++i) sum = hn::MulAdd(sum, r, all(kCoefficients[i]));
  const hn::RebindToSigned<hn::ScalableTag<float>> integers;
  return {hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(integers, shifted))),
          hn::MulAdd(hn::Mul(r, r), sum, r)};
}

// exp(x) / 2^halvings for x <= 0, within 1 ulp.
LIMBER_INLINE Register ExpOfNegative(Register x, float halvings = 0) {
  const auto [scale, fraction] = SplitExp(x, halvings);
  return hn::IfThenZeroElse(hn::Lt(x, hn::Set(kFloats, ExpFloor(halvings))),
                            hn::MulAdd(scale, fraction, scale));
}

LIMBER_INLINE Vector ExpOfNegative(Vector v, float halvings = 0) {
  return FromParts([&](int i) { return ExpOfNegative(v.parts[i], halvings); });
}

LIMBER_INLINE Vector Sigmoid(Vector v) {
  return FromParts([&](int i) {
    const Register one = hn::Set(kFloats, 1);
    const Register small = ExpOfNegative(hn::Neg(hn::Abs(v.parts[i])));
    return hn::Div(hn::IfNegativeThenElse(v.parts[i], small, one), hn::Add(one, small));
  });
}

// Through exp(-2|x|) - 1, which keeps its relative accuracy near 0.
LIMBER_INLINE Vector Tanh(Vector v) {
  return FromParts([&](int i) {
    const Register x = hn::Mul(hn::Abs(v.parts[i]), hn::Set(kFloats, -2));
    const Register floor = hn::Set(kFloats, kExpFloor);
    const auto [scale, fraction] = SplitExp(hn::IfThenElse(hn::Lt(x, floor), floor, x));
    const Register less_one = hn::MulAdd(scale, fraction, hn::Sub(scale, hn::Set(kFloats, 1)));
    return hn::CopySign(hn::Div(less_one, hn::Add(less_one, hn::Set(kFloats, 2))), v.parts[i]);
  });
}

}  // namespace limber::cpu
