#include "compiler/ops/random.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "base/float_format.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/reduce.h"
#include "compiler/ops/scan.h"

namespace limber {
namespace {

Expr Word(uint64_t bits) { return Scalar{DType::kUInt64, bits}; }

// Number `counter` of the SplitMix64 sequence that starts at `key`.
Expr Hash(Expr key, Expr counter) {
  Expr bits = key + Cast(DType::kUInt64, counter) * Word(0x9e3779b97f4a7c15);
  bits = (bits ^ (bits >> 30)) * Word(0xbf58476d1ce4e5b9);
  bits = (bits ^ (bits >> 27)) * Word(0x94d049bb133111eb);
  return bits ^ (bits >> 31);
}

// As many of the top bits as `dtype` holds exactly, as a fraction.
Expr Fraction(DType dtype, Expr bits) {
  Expect(IsFloat(dtype), "expected a floating-point type, got ", dtype);
  const int digits = FormatOf(dtype).mantissa_bits + 1;
  const Expr whole = Cast(digits < 32 ? DType::kInt32 : DType::kInt64, bits >> (64 - digits));
  return Cast(ComputeType(dtype), whole) * std::ldexp(1.0, -digits);
}

}  // namespace

RandomSource::RandomSource(Builder& op, std::optional<double> seed) {
  using enum primitive::Read::Source;
  const Dim drawn = op.Read(seed ? kRepeatableSeed : kRandomSeed, {}, Range{});
  key_ = Cast(DType::kUInt64, drawn) ^ Hash(Word(std::bit_cast<uint64_t>(seed.value_or(0))), 1);
}

Expr RandomSource::Uniform(DType dtype, const Shape& shape, const Index& at) const {
  return Fraction(dtype, Hash(key_, Flatten(at, shape)));
}

Expr RandomSource::Normal(DType dtype, const Shape& shape, const Index& at) const {
  // The Box-Muller transform.
  auto draw = [&](int which) {
    return Uniform(ComputeType(dtype), shape.Then({2}), at.Then({which}));
  };
  return Sqrt(-2 * Log(1 - draw(0))) * Cos(2 * std::numbers::pi * draw(1));
}

Value Bernoulli(Builder& op, const RandomSource& random, Value probabilities, DType dtype) {
  const Shape& shape = probabilities.shape();
  return op.Generate(dtype, shape, [&](const Index& at) {
    return random.Uniform(ComputeType(probabilities.dtype()), shape, at) < probabilities[at];
  });
}

Value Multinomial(Builder& op, const RandomSource& random, Value logits, Dim count, DType dtype) {
  Expect(logits.rank() == 2, "expected [batch, classes], got ", logits.type());
  const Dim classes = logits.dim(1);
  op.Require(classes > 0, "expected at least one class, got shape ", logits.shape());
  const Shape shape = {logits.dim(0), count};
  op.RequireValidShape(shape);
  const Value bounds =
      Accumulate(op, Convert(op, Softmax(op, logits, 1), DType::kFloat64), 1, Op::kAdd);
  return op.Generate(dtype, shape, [&](const Index& at) {
    const Expr total = bounds[{at[0], classes - 1}];
    const Expr point = random.Uniform(DType::kFloat64, shape, at) * total;
    const Expr passed = Reduce(Op::kAdd, classes - 1, [&](Expr k) {
      return Cast(DType::kInt64, bounds[{at[0], k}] <= point);
    });
    return If(total > 0, passed,
              op.Fault(DType::kInt64, "row ", at[0], " has a NaN, or no finite greatest logit"));
  });
}

Dropped Dropout(Builder& op, const RandomSource& random, Value x, Expr ratio) {
  const DType dtype = ComputeType(x.dtype());
  ratio = Cast(dtype, ratio);
  const Expr share = If(ratio >= 0 && ratio < 1, 1 - ratio,
                        op.Fault(dtype, "expected a ratio of at least 0 and less than 1"));
  const Value kept = op.Generate(DType::kBool, x.shape(), [&](const Index& at) {
    return random.Uniform(dtype, x.shape(), at) < share;
  });
  return {Map(op, x, kept, [&](Expr e, Expr keep) { return e * Select(keep, 1 / share, 0); }),
          kept};
}

}  // namespace limber
