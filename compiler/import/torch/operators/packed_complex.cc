#include "compiler/import/torch/operators/packed_complex.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"

namespace limber::torch_import {
namespace {

constexpr DType kPart = DType::kFloat32;
constexpr int kPartBits = 32;

}  // namespace

Expr Pack(Complex z) {
  auto bits = [](Expr part) {
    return Cast(kPackedComplex, Bitcast(DType::kUInt32, Cast(kPart, part)));
  };
  return bits(z.real) | (bits(z.imaginary) << kPartBits);
}

Complex Unpack(Expr element) {
  if (element.dtype() != kPackedComplex) return {Cast(kPart, element), Cast(kPart, 0)};
  auto part = [](Expr bits) { return Bitcast(kPart, Cast(DType::kUInt32, bits)); };
  return {part(element), part(element >> kPartBits)};
}

Value AsParts(Builder& op, Value x) {
  if (x.dtype() != kPackedComplex) return Unsqueeze(op, Convert(op, x, kPart), {-1});
  return op.Generate(kPart, x.shape().Then({2}),
                     [&](const Index& at) { return Unpack(x[at.Before(-1)]).Part(at[-1]); });
}

Value FromParts(Builder& op, Value parts) {
  op.Require(Eq(parts.dim(-1), 2), "expected 2 parts on the last axis, got ", parts.shape());
  return op.Generate(kPackedComplex, parts.shape().Before(-1), [&](const Index& at) {
    return Pack({parts[at.Then({0})], parts[at.Then({1})]});
  });
}

Value Conjugate(Builder& op, Value x) {
  if (x.dtype() != kPackedComplex) return x;
  return Map(op, x, [](Expr z) { return Pack(Unpack(z).Conjugate()); });
}

}  // namespace limber::torch_import
