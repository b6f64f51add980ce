// The operators that look inside complex numbers. See TensorRecord::is_complex.

#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/fourier.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/slicing.h"

namespace limber::torch_import {
namespace {

constexpr DType kPacked = DType::kUInt64;
constexpr int kPartBits = 32;

struct Complex {
  Expr real;
  Expr imaginary;
};

Expr Pack(Complex z) {
  auto bits = [](Expr part) {
    return Cast(kPacked, Bitcast(DType::kUInt32, Cast(DType::kFloat32, part)));
  };
  return bits(z.real) | (bits(z.imaginary) << kPartBits);
}

Complex Unpack(Expr packed) {
  auto part = [](Expr bits) { return Bitcast(DType::kFloat32, Cast(DType::kUInt32, bits)); };
  return {part(packed), part(packed >> kPartBits)};
}

// To and from a last axis of two parts.
Value AsPairs(Builder& op, Value x) {
  return op.Generate(DType::kFloat32, x.shape().Then({2}), [&](const Index& at) {
    const Complex z = Unpack(x[at.Before(-1)]);
    return Select(Eq(at[-1], 0), z.real, z.imaginary);
  });
}

Value FromPairs(Builder& op, Value x) {
  op.Require(Eq(x.dim(-1), 2), "expected 2 parts on the last axis, got ", x.shape());
  return op.Generate(kPacked, x.shape().Before(-1),
                     [&](const Index& at) { return Pack({x[at.Then({0})], x[at.Then({1})]}); });
}

Value AsComplex(Builder& op, AtenNode& node, std::string_view name) {
  const Operand& operand = node.Get(name);
  if (operand.tensor && node.RecordOf(name).is_complex) return operand.tensor;
  return Map(
      op, AsTensor(op, operand, DType::kFloat32), [](Expr x) { return Pack({x, 0}); }, kPacked);
}

Adapter Unary(Expr (*function)(Complex)) {
  return [=](Builder& op, AtenNode& node) {
    return Map(
        op, AsComplex(op, node, "self"), [&](Expr z) { return function(Unpack(z)); }, node.dtype());
  };
}

Adapter Binary(Complex (*function)(Complex, Complex)) {
  return [=](Builder& op, AtenNode& node) {
    return Map(op, AsComplex(op, node, "self"), AsComplex(op, node, "other"),
               [&](Expr a, Expr b) { return Pack(function(Unpack(a), Unpack(b))); });
  };
}

Adapter FromParts(std::string_view second, Complex (*function)(Expr, Expr)) {
  return [=](Builder& op, AtenNode& node) {
    return Map(
        op, node.self(), node.Tensor(second), [&](Expr a, Expr b) { return Pack(function(a, b)); },
        kPacked);
  };
}

Expr Magnitude(Complex z) {
  return Sqrt(Square(Cast(DType::kFloat64, z.real)) + Square(Cast(DType::kFloat64, z.imaginary)));
}

Complex Multiply(Complex a, Complex b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

// Transforms `parts` along one axis, and divides by the length to the power normalization / 2.
Value Transform(Builder& op, AtenNode& node, Value parts, int64_t axis,
                const FourierOptions& options) {
  axis = NormalizeAxis(axis, parts.rank() - 1);
  const Expr length = Cast(DType::kFloat64, options.length.value_or(parts.dim(axis)));
  const double power = (options.inverse ? 1 : 0) - node.Float("normalization") / 2;
  return Map(op, Dft(op, parts, axis, options), [&](Expr x) {
    return power == 0 ? x : x * Cast(DType::kFloat32, Pow(length, power));
  });
}

Value TransformEach(Builder& op, AtenNode& node, Value parts, const Axes& axes, bool inverse) {
  for (int64_t axis : axes) parts = Transform(op, node, parts, axis, {.inverse = inverse});
  return parts;
}

// Of several axes, only the last is one-sided.
Outputs AdaptRealToComplex(Builder& op, AtenNode& node) {
  const Axes axes = node.Ints("dim");
  const Value half = Transform(op, node, Unsqueeze(op, node.self(), {-1}), axes[-1],
                               {.one_sided = node.Flag("onesided")});
  return FromPairs(op, TransformEach(op, node, half, axes.Before(-1), /*inverse=*/false));
}

Outputs AdaptComplexToReal(Builder& op, AtenNode& node) {
  const Axes axes = node.Ints("dim");
  const Value half =
      TransformEach(op, node, AsPairs(op, node.self()), axes.Before(-1), /*inverse=*/true);
  const FourierOptions options{
      .length = node.Size(op, "last_dim_size"), .inverse = true, .one_sided = true};
  return SliceAt(op, Transform(op, node, half, axes[-1], options), -1, 0);
}

Outputs AdaptComplexToComplex(Builder& op, AtenNode& node) {
  return FromPairs(op, TransformEach(op, node, AsPairs(op, node.self()), node.Ints("dim"),
                                     !node.Flag("forward")));
}

const AtenFamily kFamily(
    "On complex64, besides views",
    {
        {"complex.abs", Unary(Magnitude)},
        {"complex.add", Binary([](Complex a, Complex b) {
           return Complex{a.real + b.real, a.imaginary + b.imaginary};
         })},
        {"complex.angle",
         Unary([](Complex z) { return Apply(Math::atan2, {z.imaginary, z.real}); })},
        {"complex.complex", FromParts("imag", [](Expr a, Expr b) { return Complex{a, b}; })},
        {"complex._fft_c2c", AdaptComplexToComplex},
        {"complex._fft_c2r", AdaptComplexToReal},
        {"complex._fft_r2c", AdaptRealToComplex},
        {"complex.imag", Unary([](Complex z) { return z.imaginary; }), Aliasing::kAlways},
        {"complex.mul", Binary(Multiply)},
        {"complex.polar",
         FromParts("angle",
                   [](Expr r, Expr angle) { return Complex{r * Cos(angle), r * Sin(angle)}; })},
        {"complex.real", Unary([](Complex z) { return z.real; }), Aliasing::kAlways},
        {"complex.sub", Binary([](Complex a, Complex b) {
           return Complex{a.real - b.real, a.imaginary - b.imaginary};
         })},
        {"complex.view_as_complex",
         [](Builder& op, AtenNode& node) { return FromPairs(op, node.self()); }, Aliasing::kAlways},
        {"complex.view_as_real",
         [](Builder& op, AtenNode& node) { return AsPairs(op, node.self()); }, Aliasing::kAlways},
    });

}  // namespace
}  // namespace limber::torch_import
