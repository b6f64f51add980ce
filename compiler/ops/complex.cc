#include "compiler/ops/complex.h"

#include "compiler/ops/arithmetic.h"

namespace limber {
namespace {

Complex CastParts(DType dtype, Complex z) {
  return {Cast(dtype, z.real), Cast(dtype, z.imaginary)};
}

Complex Choose(Expr test, Complex a, Complex b) {
  return {Select(test, a.real, b.real), Select(test, a.imaginary, b.imaginary)};
}

Expr IsZero(Complex z) { return Eq(z.real, 0) && Eq(z.imaginary, 0); }

}  // namespace

Expr Complex::Magnitude() const {
  const Complex wide = CastParts(DType::kFloat64, *this);
  return Select(IsInfinite(real) || IsInfinite(imaginary), Highest(DType::kFloat64),
                Sqrt(Square(wide.real) + Square(wide.imaginary)));
}

Expr Complex::Angle() const { return Apply(Math::atan2, {imaginary, real}); }

Complex operator+(Complex a, Complex b) { return {a.real + b.real, a.imaginary + b.imaginary}; }

Complex operator-(Complex a, Complex b) { return {a.real - b.real, a.imaginary - b.imaginary}; }

Complex operator*(Complex a, Complex b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

// Smith's method, which squares nothing. Both are first turned until the divisor's real part is the
// larger.
Complex operator/(Complex a, Complex b) {
  const Expr turns = Abs(b.imaginary) > Abs(b.real);
  auto turned = [&](Complex z) { return Choose(turns, {z.imaginary, -z.real}, z); };
  a = turned(a);
  b = turned(b);
  const Expr ratio = b.imaginary / b.real;
  const Expr scale = b.real + b.imaginary * ratio;
  return Choose(IsZero(b), {a.real / Abs(b.real), a.imaginary / Abs(b.real)},
                {(a.real + a.imaginary * ratio) / scale, (a.imaginary - a.real * ratio) / scale});
}

Complex Polar(Expr magnitude, Expr angle) {
  return {magnitude * Cos(angle), magnitude * Sin(angle)};
}

Complex ComplexExp(Complex z) {
  const Expr magnitude = Exp(z.real);
  // An infinite magnitude must not make a NaN of an angle of 0.
  return Choose(Eq(z.imaginary, 0), {magnitude, z.imaginary}, Polar(magnitude, z.imaginary));
}

Complex ComplexLog(Complex z) { return {Cast(z.real.dtype(), Log(z.Magnitude())), z.Angle()}; }

Complex ComplexSqrt(Complex z) {
  const Expr larger =
      Cast(z.real.dtype(), Sqrt((z.Magnitude() + Cast(DType::kFloat64, Abs(z.real))) / 2));
  const Expr smaller = Select(IsZero(z), 0, Abs(z.imaginary) / (2 * larger));
  const Complex root = Choose(z.real < 0, {smaller, larger}, {larger, smaller});
  return Choose(z.imaginary < 0 || 1 / z.imaginary < 0, root.Conjugate(), root);
}

Complex ComplexPower(Complex base, Complex exponent) {
  const Complex logarithm = ComplexLog(CastParts(DType::kFloat64, base));
  const Complex power = ComplexExp(CastParts(DType::kFloat64, exponent) * logarithm);
  const Complex rounded = CastParts(base.real.dtype(), power);
  return Choose(IsZero(exponent), {1, 0},
                Choose(IsZero(base) && exponent.real > 0, {0, 0}, rounded));
}

}  // namespace limber
