#include "compiler/codegen/float64_math.h"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

namespace limber::math {
namespace {

using enum DType;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A number of about 104 bits, as a float64 and what rounding took from it.
struct Pair {
  Expr high;
  Expr low;
};

Pair Constant(double high, double low = 0) { return {Cast(kFloat64, high), Cast(kFloat64, low)}; }
Pair Exactly(Expr x) { return {x, Cast(kFloat64, 0)}; }

Pair ExactSum(Expr a, Expr b) {
  const Expr sum = a + b;
  const Expr of_b = sum - a;
  return {sum, (a - (sum - of_b)) + (b - of_b)};
}

Pair ExactProduct(Expr a, Expr b) { return {a * b, MultiplyAdd(a, b, -(a * b))}; }

Pair operator+(const Pair& a, const Pair& b) {
  const Pair sum = ExactSum(a.high, b.high);
  return ExactSum(sum.high, sum.low + (a.low + b.low));
}

Pair operator*(const Pair& a, const Pair& b) {
  const Pair product = ExactProduct(a.high, b.high);
  return {product.high, MultiplyAdd(a.high, b.low, MultiplyAdd(a.low, b.high, product.low))};
}

Pair Ln2() { return Constant(std::numbers::ln2, kLn2Rest); }

// Of a finite, positive number: log(m) = 2 atanh(s), with s = (m - 1) / (m + 1).
Pair Logarithm(Expr x) {
  const auto [exponent, m] = SplitNearOne(x);
  const Pair divisor = ExactSum(m, Cast(kFloat64, 1));
  const Expr ratio = (m - 1) / divisor.high;
  const Expr remainder = MultiplyAdd(-ratio, divisor.low, MultiplyAdd(-ratio, divisor.high, m - 1));
  const Pair s = {ratio, remainder / divisor.high};
  const Pair square = s * s;
  const Pair tail = Exactly(Polynomial(square.high, Reciprocals(5, 27, 2)));
  const Pair series =
      Constant(1) + square * (Constant(1.0 / 3, std::fma(-3, 1.0 / 3, 1) / 3) + square * tail);
  return Exactly(exponent) * Ln2() + Constant(2) * s * series;
}

// Of a number below 800 in magnitude.
Expr Exponential(const Pair& x) {
  const Expr n = Round(x.high * std::numbers::log2e);
  const Pair r = x + Exactly(-n) * Ln2();
  Pair series = Exactly(Polynomial(r.high, InverseFactorials(3, 15)));
  for (const double coefficient : {0.5, 1.0, 1.0}) series = Constant(coefficient) + r * series;
  return TimesPowerOfTwo(series.high, Cast(kInt64, n));
}

// The digits of 2 / pi, as far as the largest angle needs them.
constexpr int kPieceBits = 52;
constexpr std::array<int64_t, 23> kPieces = {
    0xa2f9836e4e441, 0x529fc2757d1f5, 0x34ddc0db62959, 0x93c439041fe51, 0x63abdebbc561b,
    0x7246e3a424dd2, 0xe006492eea09d, 0x1921cfe1deb1c, 0xb129a73ee8823, 0x5f52ebb4484e9,
    0x9c7026b45f7e4, 0x13991d6398353, 0x39f49c845f8bb, 0xdf9283b1ff897, 0xffde05980fef2,
    0xf118b5a0a6d1f, 0x6d367ecf27cb0, 0x9b74f463f669e, 0x5fea2d7527bac, 0x7ebe5f17b3d07,
    0x39f78a5292ea6, 0xbfb5fb11f8d5d, 0x856033046fc7};
// Earlier pieces only add whole turns to an angle, and later ones are lost in its rounding.
constexpr int kPiecesThatCount = 5;

// Piece `first + i`, over the place of piece `first`.
Expr PieceAt(Expr first, int i) {
  Expr piece = Cast(kFloat64, 0);
  for (int n = 0; n + kPiecesThatCount <= std::ssize(kPieces); ++n) {
    piece = Select(Eq(first, n), std::ldexp(kPieces[n + i], -kPieceBits * (i + 1)), piece);
  }
  return piece;
}

}  // namespace

Angle ReduceAnyWideAngle(Expr x) {
  const Expr last_place = (Bits(Abs(x)) >> 52) - 1075;
  const Expr first = Max(last_place - 2, 0) / kPieceBits;
  const Expr scaled = x * PowerOfTwo(first * -kPieceBits);
  Expr quadrant = Cast(kFloat64, 0);
  Pair fraction = Constant(0);
  for (int i = 0; i < kPiecesThatCount; ++i) {
    const Pair product = ExactProduct(scaled, PieceAt(first, i));
    for (Expr part : {product.high, product.low}) {
      fraction = fraction + Exactly(part - 4 * Round(part * 0.25));
      quadrant = quadrant + Round(fraction.high);
      fraction = ExactSum(fraction.high - Round(fraction.high), fraction.low);
    }
  }
  const Pair rest = fraction * Constant(std::numbers::pi / 2, 0x1.1a62633145c07p-54);
  return {Cast(kInt64, quadrant), rest.high + rest.low};
}

Expr WidePowerOfMagnitude(Expr a, Expr y) {
  const Pair logarithm = Logarithm(a);
  const Expr rough = y * Select(Eq(a, 0), -kInfinity, Select(a < kInfinity, logarithm.high, a));
  const Expr extreme = Select(rough < 0, 0, rough * kInfinity);
  return Select(Abs(rough) < 800, Exponential(logarithm * Exactly(y)), extreme);
}

}  // namespace limber::math
