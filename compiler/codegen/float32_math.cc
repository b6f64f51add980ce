// Most polynomials are minimax fits, with each coefficient rounded before the next is fitted.

#include "compiler/codegen/float32_math.h"

#include <limits>
#include <numbers>

namespace limber {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr int kMantissaBits = 23;
constexpr int kBias = 127;
constexpr int kWideMantissaBits = 52;
constexpr int kWideBias = 1023;

// ln 2 in two parts, the first so short that its product with an exponent is exact.
constexpr double kLn2High = 0x1.62ep-1;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;

Expr Bits(Expr x) { return Bitcast(DType::kInt32, x); }
Expr FromBits(Expr bits) { return Bitcast(DType::kFloat32, bits); }
Expr PowerOfTwo(Expr exponent) { return FromBits((exponent + kBias) << kMantissaBits); }

// `magnitude` must not be negative.
Expr WithSignOf(Expr x, Expr magnitude) {
  return FromBits(Bits(magnitude) | (Bits(x) & INT32_MIN));
}

// From the constant term up.
Expr Polynomial(Expr x, absl::Span<const double> coefficients) {
  if (coefficients.size() == 1) return coefficients[0];
  return MultiplyAdd(Polynomial(x, coefficients.subspan(1)), x, coefficients[0]);
}

// e^x = 2^exponent * (1 + excess)
struct SplitExponential {
  Expr exponent;
  Expr excess;
};

SplitExponential Split(Expr x) {
  // Adding this leaves a number's nearest integer in the low bits.
  const Expr shifter = Cast(DType::kFloat32, 0x1.8p23);
  const Expr shifted = MultiplyAdd(x, std::numbers::log2e, shifter);
  const Expr n = shifted - shifter;
  const Expr r = MultiplyAdd(n, -kLn2Low, MultiplyAdd(n, -kLn2High, x));
  const Expr tail =
      Polynomial(r, {0.49999994, 0.166665211, 0.0416682661, 0.0083686756, 0.00138207432});
  return {Bits(shifted) - Bits(shifter), MultiplyAdd(tail, r * r, r)};
}

// For an x whose exponential is a normal number.
Expr ModerateExponential(Expr x) {
  const auto [exponent, excess] = Split(x);
  const Expr scale = PowerOfTwo(exponent);
  return MultiplyAdd(excess, scale, scale);
}

// Scaling in two steps reaches the subnormals and infinity.
Expr Scaled(const SplitExponential& split) {
  const auto [exponent, excess] = split;
  const Expr half = exponent >> 1;
  return MultiplyAdd(excess, PowerOfTwo(half), PowerOfTwo(half)) * PowerOfTwo(exponent - half);
}

Expr Exponential(Expr x) { return Scaled(Split(Clamp(x, -104.0, 89.0))); }

Expr ExponentialMinusOne(Expr x) {
  const auto [exponent, excess] = Split(Clamp(x, -20.0, 89.0));
  const Expr half_scale = PowerOfTwo(exponent - 1);
  const Expr result = MultiplyAdd(excess, half_scale, half_scale - 0.5) * 2.0;
  return Select(Abs(x) < 0x1p-25, x, result);
}

// x = 2^exponent * mantissa, with the mantissa between the roots of 1/2 and 2. Both are floats.
struct SplitNumber {
  Expr exponent;
  Expr mantissa;
};

SplitNumber SplitNearOne(Expr x) {
  const Expr subnormal = x < 0x1p-126;
  const Expr bits = Bits(Select(subnormal, x * 0x1p23, x));
  const Expr exponent =
      (bits - Bits(Cast(DType::kFloat32, 1 / std::numbers::sqrt2))) >> kMantissaBits;
  return {Cast(DType::kFloat32, Select(subnormal, exponent - kMantissaBits, exponent)),
          FromBits(bits - (exponent << kMantissaBits))};
}

Expr Logarithm(Expr x) {
  const auto [n, mantissa] = SplitNearOne(x);
  const Expr f = mantissa - 1;
  const Expr tail =
      Polynomial(f, {-0.499999881, 0.333333224, -0.250015467, 0.200024575, -0.166107476,
                     0.141710564, -0.13216278, 0.129694805, -0.0777220502});
  const Expr result = MultiplyAdd(n, kLn2High, MultiplyAdd(tail, f * f, n * kLn2Low) + f);
  const Expr special = Select(Eq(x, 0), -kInfinity, Select(x < 0, kNan, x));
  return Select(x > 0 && x < kInfinity, result, special);
}

Expr LogarithmOfOnePlus(Expr x) {
  const Expr sum = x + 1;
  const Expr lost_in_rounding = x - (sum - 1);
  const Expr corrected = Logarithm(sum) + lost_in_rounding / sum;
  return Select(Eq(sum, 1), x, Select(sum > 0 && sum < kInfinity, corrected, Logarithm(sum)));
}

Expr HyperbolicTangent(Expr x) {
  const Expr a = Min(Abs(x), 10.0);
  const Expr tail =
      Polynomial(a * a, {-0.333332837, 0.133314863, -0.0537431724, 0.0206497088, -0.00571620278});
  const Expr near = MultiplyAdd(tail * (a * a), a, a);
  const Expr far = 1 - 2 / (ModerateExponential(a + a) + 1);
  return WithSignOf(x, Select(a >= 0.625, far, near));
}

// erf(a) = 1 - 2^(a * slope), which is taken apart as for expm1 so that a small one stays accurate.
Expr ErrorFunction(Expr x) {
  const Expr a = Min(Abs(x), 4.0);
  const Expr slope =
      Polynomial(a, {-1.62790704, -0.918444693, -0.148321569, 0.0278522093, -0.000265111361,
                     -0.00182816689, 0.000557353662, -5.97538274e-05});
  const Expr shifter = Cast(DType::kFloat32, 0x1.8p23 + kBias);
  const Expr shifted = MultiplyAdd(a, slope, shifter);
  const Expr r = MultiplyAdd(a, slope, shifter - shifted);
  const Expr scale = FromBits(Bits(shifted) << kMantissaBits);
  const Expr lack = Polynomial(r, {-0.693147182, -0.240226492, -0.0555036739, -0.00961831026,
                                   -0.00133873848, -0.000153825255});
  return WithSignOf(x, MultiplyAdd(r * scale, lack, 1 - scale));
}

// x = quadrant * pi / 2 + rest, give or take whole turns.
struct Angle {
  Expr quadrant;
  Expr rest;
};

// Three floats of a right angle reduce an angle up to this without losing its last bit.
constexpr double kLargestSmallAngle = 1e5;

Angle ReduceSmallAngle(Expr x) {
  const Expr shifter = Cast(DType::kFloat32, 0x1.8p23);
  const Expr shifted = MultiplyAdd(x, 2 * std::numbers::inv_pi, shifter);
  long double right_angle = std::numbers::pi_v<long double> / 2;
  for (int part = 0; part < 3; ++part) {
    const auto digits = static_cast<float>(right_angle);
    x = MultiplyAdd(shifted - shifter, -digits, x);
    right_angle -= digits;
  }
  return {Bits(shifted), x};
}

Angle ReduceAnyAngle(Expr x) {
  // 2 / pi, in pieces so short that their products with a float are exact in a double.
  constexpr double kPieces[] = {0xa2f9836p-28,  0xe4e4415p-56,  0x29fc275p-84, 0x7d1f534p-112,
                                0xddc0db6p-140, 0x295993cp-168, 0x439041fp-196};
  Expr quadrants = Cast(DType::kFloat64, 0);
  for (const double piece : kPieces) {
    const Expr product = Cast(DType::kFloat64, x) * piece;
    quadrants = quadrants + (product - 4 * Round(product * 0.25));
  }
  return {Cast(DType::kInt32, Round(quadrants)),
          Cast(DType::kFloat32, (quadrants - Round(quadrants)) * (std::numbers::pi / 2))};
}

// Its polynomials are Taylor's.
Expr SineOf(Expr quadrant, Expr r) {
  const Expr sine = MultiplyAdd(
      Polynomial(r * r, {-1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880}) * (r * r), r, r);
  const Expr cosine =
      Polynomial(r * r, {1, -0.5, 1.0 / 24, -1.0 / 720, 1.0 / 40320, -1.0 / 3628800});
  return FromBits(Bits(Select(Eq(quadrant & 1, 0), sine, cosine)) ^ ((quadrant & 2) << 30));
}

// The sine of x plus `quarters` right angles.
Expr Sinusoid(Expr x, int quarters) {
  const Angle small = ReduceSmallAngle(x);
  const Angle any = ReduceAnyAngle(x);
  const Expr is_small = Abs(x) < kLargestSmallAngle;
  return Select(is_small, SineOf(small.quadrant + quarters, small.rest),
                If(is_small, 0, SineOf(any.quadrant + quarters, any.rest)));
}

// In float64, so that a power which is a float32, such as 10^3, comes out exactly.
Expr PowerOfMagnitude(Expr a, Expr y) {
  const auto [exponent, mantissa] = SplitNearOne(a);
  const Expr m = Cast(DType::kFloat64, mantissa);
  const Expr s = (m - 1) / (m + 1);
  const Expr series = s * Polynomial(s * s, {2, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11});
  const Expr finite = Select(Eq(a, 0), -kInfinity, Select(a < kInfinity, exponent, a));
  const Expr binary_logarithm = MultiplyAdd(series, std::numbers::log2e, Cast(m.dtype(), finite));
  const Expr power = Clamp(binary_logarithm * Cast(m.dtype(), y), -160.0, 160.0);
  const Expr shifter = Cast(m.dtype(), 0x1.8p52 + kWideBias);
  const Expr shifted = power + shifter;
  const Expr r = (power - (shifted - shifter)) * std::numbers::ln2;
  const Expr scale = Bitcast(m.dtype(), Bitcast(DType::kInt64, shifted) << kWideMantissaBits);
  return Cast(DType::kFloat32, scale * Polynomial(r, {1, 1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120,
                                                      1.0 / 720, 1.0 / 5040, 1.0 / 40320}));
}

Expr Power(Expr x, Expr y) {
  const Expr is_whole = Eq(Round(y), y);
  const Expr is_odd = is_whole && Ne(Round(y * 0.5), y * 0.5);
  const Expr magnitude =
      Select(Eq(Abs(x), 1) && Eq(Abs(y), kInfinity), 1, PowerOfMagnitude(Abs(x), y));
  const Expr power = Select(is_odd, WithSignOf(x, magnitude), magnitude);
  const Expr is_complex = !is_whole && x < 0 && x > -kInfinity;
  return Select(Eq(y, 0) || Eq(x, 1), 1, Select(is_complex, kNan, power));
}

// Of a ratio from 0 to 1, by Taylor's series. An angle past pi / 8 is measured back from pi / 4.
Expr SmallArcTangent(Expr ratio) {
  const Expr is_far = ratio > std::numbers::sqrt2 - 1;
  const Expr t = Select(is_far, (ratio - 1) / (ratio + 1), ratio);
  const Expr tail = Polynomial(
      t * t, {-1.0 / 3, 1.0 / 5, -1.0 / 7, 1.0 / 9, -1.0 / 11, 1.0 / 13, -1.0 / 15, 1.0 / 17});
  return MultiplyAdd(tail * (t * t), t, t) +
         Select(is_far, Cast(t.dtype(), std::numbers::pi / 4), 0);
}

Expr ArcTangent(Expr y, Expr x) {
  const Expr rise = Abs(y);
  const Expr run = Abs(x);
  // Two zeros or two infinities have no ratio.
  const Expr ratio =
      Select(Eq(rise, run), Cast(x.dtype(), rise > 0), Min(rise, run) / Max(rise, run));
  const Expr small = SmallArcTangent(ratio);
  const Expr acute = Select(rise > run, std::numbers::pi / 2 - small, small);
  return WithSignOf(y, Select(Bits(x) < 0, std::numbers::pi - acute, acute));
}

// The other leg of a right triangle whose hypotenuse is 1.
Expr OtherLeg(Expr x) { return Sqrt(MultiplyAdd(-x, x, 1)); }

// Past this, exp(-x) is lost beside exp(x), which may overflow where its half does not.
constexpr double kLargeHyperbolicAngle = 20;

Expr HalfExponential(Expr a) {
  const auto [exponent, excess] = Split(Min(a, 90.0));
  return Scaled({exponent - 1, excess});
}

Expr HyperbolicSine(Expr x) {
  const Expr excess = ExponentialMinusOne(Abs(x));
  return WithSignOf(x,
                    Select(Abs(x) < kLargeHyperbolicAngle,
                           Select(Abs(x) < 0x1p-12, Abs(x), 0.5 * (excess + excess / (excess + 1))),
                           HalfExponential(Abs(x))));
}

Expr HyperbolicCosine(Expr x) {
  const Expr half = HalfExponential(Abs(x));
  return half + 0.25 / half;
}

// The logarithm of 1 + `excess`, which is about twice `a` where that is too large to be squared.
Expr AreaFunction(Expr a, Expr excess) {
  const Expr is_large = a > 0x1p30;
  return LogarithmOfOnePlus(Select(is_large, a, excess)) +
         Select(is_large, Cast(a.dtype(), std::numbers::ln2), 0);
}

Expr AreaSine(Expr x) {
  const Expr a = Abs(x);
  return WithSignOf(x, AreaFunction(a, a + a * a / (1 + Sqrt(MultiplyAdd(a, a, 1)))));
}

Expr AreaCosine(Expr x) {
  return Select(x < 1, kNan, AreaFunction(x, (x - 1) + Sqrt(MultiplyAdd(x, x, -1))));
}

Expr AreaTangent(Expr x) {
  return WithSignOf(x, 0.5 * LogarithmOfOnePlus(2 * Abs(x) / (1 - Abs(x))));
}

}  // namespace

std::optional<Expr> InlineFloat32Math(Math function, absl::Span<const Expr> operands) {
  const Expr x = operands[0];
  switch (function) {
    case Math::exp: return Exponential(x);
    case Math::expm1: return ExponentialMinusOne(x);
    case Math::log: return Logarithm(x);
    case Math::log1p: return LogarithmOfOnePlus(x);
    case Math::tanh: return HyperbolicTangent(x);
    case Math::erf: return ErrorFunction(x);
    case Math::sin: return Select(Eq(x, 0), x, Sinusoid(x, 0));
    case Math::cos: return Sinusoid(x, 1);
    case Math::tan: return Select(Eq(x, 0), x, Sinusoid(x, 0) / Sinusoid(x, 1));
    case Math::asin: return ArcTangent(x, OtherLeg(x));
    case Math::acos: return ArcTangent(OtherLeg(x), x);
    case Math::atan: return ArcTangent(x, Cast(x.dtype(), 1));
    case Math::atan2: return ArcTangent(x, operands[1]);
    case Math::sinh: return HyperbolicSine(x);
    case Math::cosh: return HyperbolicCosine(x);
    case Math::asinh: return AreaSine(x);
    case Math::acosh: return AreaCosine(x);
    case Math::atanh: return AreaTangent(x);
    case Math::pow: return Power(x, operands[1]);
    case Math::fmod: break;
  }
  return std::nullopt;
}

}  // namespace limber
