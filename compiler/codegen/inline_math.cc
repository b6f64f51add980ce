// For float32, most polynomials are minimax fits, with each coefficient rounded before the next is
// fitted. For float64 they are Taylor's.

#include "compiler/codegen/inline_math.h"

#include <limits>
#include <numbers>

#include "compiler/codegen/float64_math.h"

namespace limber {
namespace {

using namespace math;  // NOLINT(google-build-using-namespace)

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr int kMantissaBits = 23;
constexpr int kBias = 127;

// ln 2 in two parts. For float32, the first is so short that its product with an exponent is exact.
double Ln2High(Expr x) { return ByType(x, 0x1.62ep-1, std::numbers::ln2); }
double Ln2Low(Expr x) { return ByType(x, std::numbers::ln2 - Ln2High(x), kLn2Rest); }

// Just past the greatest number whose exponential is finite.
double OverflowOf(Expr x) { return ByType(x, 89, 710); }

// e^x = 2^exponent * (1 + excess)
struct SplitExponential {
  Expr exponent;
  Expr excess;
};

SplitExponential Split(Expr x) {
  const Expr shifted = MultiplyAdd(x, std::numbers::log2e, Shifter(x));
  const Expr n = shifted - Shifter(x);
  const Expr r = MultiplyAdd(n, -Ln2Low(x), MultiplyAdd(n, -Ln2High(x), x));
  const Expr tail =
      IsWide(x)
          ? Polynomial(r, InverseFactorials(2, 14))
          : Polynomial(r, {0.49999994, 0.166665211, 0.0416682661, 0.0083686756, 0.00138207432});
  return {Bits(shifted) - Bits(Shifter(x)), MultiplyAdd(tail, r * r, r)};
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

Expr Exponential(Expr x) { return Scaled(Split(Clamp(x, ByType(x, -104, -746), OverflowOf(x)))); }

Expr ExponentialMinusOne(Expr x) {
  const auto [exponent, excess] = Split(Clamp(x, ByType(x, -20, -40), OverflowOf(x)));
  const Expr half_scale = PowerOfTwo(exponent - 1);
  const Expr result = MultiplyAdd(excess, half_scale, half_scale - 0.5) * 2.0;
  return Select(Abs(x) < ByType(x, 0x1p-25, 0x1p-54), x, result);
}

// log(1 + f) + `small`, for the f of a mantissa.
Expr LogarithmNearOne(Expr f, Expr small) {
  if (IsWide(f)) {
    const Expr s = f / (f + 2);
    const Expr series = 2 * (s * s) * Polynomial(s * s, Reciprocals(3, 23, 2));
    return MultiplyAdd(s, series - f, small) + f;
  }
  const Expr tail =
      Polynomial(f, {-0.499999881, 0.333333224, -0.250015467, 0.200024575, -0.166107476,
                     0.141710564, -0.13216278, 0.129694805, -0.0777220502});
  return MultiplyAdd(tail, f * f, small) + f;
}

Expr Logarithm(Expr x) {
  const auto [n, mantissa] = SplitNearOne(x);
  const Expr result = MultiplyAdd(n, Ln2High(x), LogarithmNearOne(mantissa - 1, n * Ln2Low(x)));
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

Expr WideHyperbolicTangent(Expr x) {
  const Expr excess = ExponentialMinusOne(2 * Min(Abs(x), 20.0));
  return WithSignOf(x, excess / (excess + 2));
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

// Taylor's series up to 1. From there, erfc(a) exp(a^2) is smooth in (a - 3) / (a + 3).
Expr WideErrorFunction(Expr x) {
  const Expr a = Min(Abs(x), 6.0);
  std::vector<double> series = InverseFactorials(0, 19);
  for (int n = 0; n < std::ssize(series); ++n)
    series[n] *= 2 * std::numbers::inv_sqrtpi / (2 * n + 1);
  const Expr smooth = Polynomial(
      (a - 3) / (a + 3),
      {0.17900115118138996, -0.3262335600430372, 0.24560380171233093, -0.15011593650077582,
       0.07166583719797331, -0.024392499318790735, 0.004269136333077869, 0.0007077464435611972,
       -0.0005970619531815352, 4.525520140579536e-05, 6.405657794051666e-05,
       -1.2859347351455289e-05, -7.977696579644072e-06, 2.1124428949403864e-06,
       1.2459620847174093e-06, -2.6915157592850126e-07, -2.0355575642200858e-07});
  const Expr far = MultiplyAdd(-smooth, ModerateExponential(-(a * a)), 1);
  return WithSignOf(x, Select(a < 1, a * Polynomial(-(a * a), series), far));
}

// Three parts of a right angle reduce an angle up to this without losing its last bit.
double LargestSmallAngle(Expr x) { return ByType(x, 1e5, 1e12); }

Angle ReduceSmallAngle(Expr x) {
  constexpr double kParts[][2] = {{0x1.921fb6p0, 0x1.921fb54442d18p0},
                                  {-0x1.777a5cp-25, 0x1.1a62633145c07p-54},
                                  {-0x1.ee59dap-50, -0x1.f1976b7ed8fbcp-110}};
  const Expr shifted = MultiplyAdd(x, 2 * std::numbers::inv_pi, Shifter(x));
  for (const auto& [for_float32, for_float64] : kParts)
    x = MultiplyAdd(shifted - Shifter(x), -ByType(x, for_float32, for_float64), x);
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
  const int degree = IsWide(r) ? 17 : 9;
  const Expr z = -(r * r);
  const Expr sine = MultiplyAdd(Polynomial(z, InverseFactorials(3, degree, 2)) * z, r, r);
  const Expr cosine = Polynomial(z, InverseFactorials(0, degree + 1, 2));
  const Expr sign = (quadrant & 2) << (Info(r.dtype()).bits - 2);
  return FromBits(Bits(Select(Eq(quadrant & 1, 0), sine, cosine)) ^ sign);
}

// The sine of x plus `quarters` right angles.
Expr Sinusoid(Expr x, int quarters) {
  const Angle small = ReduceSmallAngle(x);
  const Angle any = IsWide(x) ? ReduceAnyWideAngle(x) : ReduceAnyAngle(x);
  const Expr is_small = Abs(x) < LargestSmallAngle(x);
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
  const Expr shifted = power + Shifter(power);
  const Expr r = (power - (shifted - Shifter(power))) * std::numbers::ln2;
  return Cast(DType::kFloat32, PowerOfTwo(Bits(shifted)) * Polynomial(r, InverseFactorials(0, 8)));
}

Expr Power(Expr x, Expr y) {
  const Expr is_whole = Eq(Round(y), y);
  const Expr is_odd = is_whole && Ne(Round(y * 0.5), y * 0.5);
  const Expr magnitude = Select(Eq(Abs(x), 1) && !IsNan(y), 1,
                                (IsWide(x) ? WidePowerOfMagnitude : PowerOfMagnitude)(Abs(x), y));
  const Expr power = Select(is_odd, WithSignOf(x, magnitude), magnitude);
  const Expr is_complex = !is_whole && x < 0 && x > -kInfinity;
  return Select(Eq(y, 0) || Eq(x, 1), 1, Select(is_complex, kNan, power));
}

// Of a ratio from 0 to 1, by Taylor's series. An angle past pi / 8 is measured back from pi / 4.
Expr SmallArcTangent(Expr ratio) {
  const Expr is_far = ratio > std::numbers::sqrt2 - 1;
  const Expr t = Select(is_far, (ratio - 1) / (ratio + 1), ratio);
  const Expr z = -(t * t);
  return MultiplyAdd(Polynomial(z, Reciprocals(3, IsWide(t) ? 43 : 17, 2)) * z, t, t) +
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
  const auto [exponent, excess] = Split(Min(a, OverflowOf(a) + 1));
  return Scaled({exponent - 1, excess});
}

Expr HyperbolicSine(Expr x) {
  const Expr a = Abs(x);
  const Expr excess = ExponentialMinusOne(a);
  const Expr moderate =
      Select(a < ByType(x, 0x1p-12, 0x1p-27), a, 0.5 * (excess + excess / (excess + 1)));
  return WithSignOf(x, Select(a < kLargeHyperbolicAngle, moderate, HalfExponential(a)));
}

Expr HyperbolicCosine(Expr x) {
  const Expr half = HalfExponential(Abs(x));
  return half + 0.25 / half;
}

// The logarithm of 1 + `excess`, which is about twice `a` where that is too large to be squared.
Expr AreaFunction(Expr a, Expr excess) {
  const Expr is_large = a > 0x1p30;
  return LogarithmOfOnePlus(Select(is_large, a - 1, excess)) +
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

std::optional<Expr> InlineMath(Math function, absl::Span<const Expr> operands) {
  const Expr x = operands[0];
  switch (function) {
    case Math::exp: return Exponential(x);
    case Math::expm1: return ExponentialMinusOne(x);
    case Math::log: return Logarithm(x);
    case Math::log1p: return LogarithmOfOnePlus(x);
    case Math::tanh: return IsWide(x) ? WideHyperbolicTangent(x) : HyperbolicTangent(x);
    case Math::erf: return IsWide(x) ? WideErrorFunction(x) : ErrorFunction(x);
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
