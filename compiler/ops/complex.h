#pragma once

#include "compiler/ir/expr.h"

// Arithmetic on one complex number. Both parts have one floating-point type.
namespace limber {

struct Complex {
  Expr real;
  Expr imaginary;

  Complex Conjugate() const { return {real, -imaginary}; }
  // The real part for 0, and else the imaginary one.
  Expr Part(Expr which) const { return Select(Eq(which, 0), real, imaginary); }

  // In float64, where the squares of a float32 neither overflow nor vanish.
  Expr Magnitude() const;
  Expr Angle() const;
};

Complex operator+(Complex a, Complex b);
Complex operator-(Complex a, Complex b);
Complex operator*(Complex a, Complex b);
Complex operator/(Complex a, Complex b);

Complex Polar(Expr magnitude, Expr angle);

// Where there are several values, these give the principal one.
Complex ComplexExp(Complex z);
Complex ComplexLog(Complex z);
Complex ComplexSqrt(Complex z);
Complex ComplexPower(Complex base, Complex exponent);

}  // namespace limber
