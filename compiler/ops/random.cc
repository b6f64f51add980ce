#include "compiler/ops/random.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "base/float_format.h"
#include "compiler/ops/activation.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/reduce.h"
#include "compiler/ops/scan.h"
#include "compiler/ops/searching.h"
#include "compiler/ops/selection.h"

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

// Each draw is where a uniform point falls among the running totals.
Value DrawWithReplacement(Builder& op, const RandomSource& random, Value weights, Dim count) {
  const Shape shape = weights.shape().With(1, count);
  const Dim last = weights.dim(1) - 1;
  const Value bounds = Accumulate(op, weights, 1, Op::kAdd);
  const Value points = op.Generate(DType::kFloat64, shape, [&](const Index& at) {
    return random.Uniform(DType::kFloat64, shape, at) * bounds[{at[0], last}];
  });
  return Map(op, SearchSorted(op, bounds, points, /*after_equals=*/true),
             [&](Expr passed) { return Min(passed, last); });
}

// The classes race, each with an exponential time whose rate is its weight.
Value DrawWithoutReplacement(Builder& op, const RandomSource& random, Value weights, Dim count) {
  const Shape& shape = weights.shape();
  op.Require(count <= shape[1], "cannot draw ", count, " of ", shape[1],
             " classes without replacement");
  const Value speeds = op.Generate(DType::kFloat64, shape, [&](const Index& at) {
    return weights[at] / random.Exponential(DType::kFloat64, shape, at);
  });
  return TopK(op, speeds, count, 1, /*greatest=*/true).positions;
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

Expr RandomSource::Exponential(DType dtype, const Shape& shape, const Index& at) const {
  dtype = ComputeType(dtype);
  const double least = std::ldexp(1.0, -FormatOf(dtype).mantissa_bits - 1);
  return -Log1p(-Max(Uniform(dtype, shape, at), least));
}

Value Bernoulli(Builder& op, const RandomSource& random, Value probabilities, DType dtype) {
  const Shape& shape = probabilities.shape();
  return op.Generate(dtype, shape, [&](const Index& at) {
    return random.Uniform(ComputeType(probabilities.dtype()), shape, at) < probabilities[at];
  });
}

Value DrawClasses(Builder& op, const RandomSource& random, Value weights, Dim count,
                  bool with_replacement) {
  Expect(weights.rank() == 2, "expected [batch, classes], got ", weights.type());
  op.Require(weights.dim(1) > 0, "expected at least one class, got shape ", weights.shape());
  op.RequireValidShape({weights.dim(0), count});
  const Value wide = Convert(op, weights, DType::kFloat64);
  const Value drawn = with_replacement || count == 1
                          ? DrawWithReplacement(op, random, wide, count)
                          : DrawWithoutReplacement(op, random, wide, count);
  const Value least = ReduceAxes(op, weights, {1}, Op::kMinimum);
  const Value greatest = ReduceAxes(op, weights, {1}, Op::kMaximum);
  return op.Generate(DType::kInt64, drawn.shape(), [&](const Index& at) {
    const Index row = {at[0], 0};
    return If(least[row] >= 0 && greatest[row] > 0 && IsFinite(greatest[row]), drawn[at],
              op.Fault(DType::kInt64, "the probabilities of row ", at[0],
                       " are all 0, or one is negative, infinite or NaN"));
  });
}

Value Multinomial(Builder& op, const RandomSource& random, Value logits, Dim count, DType dtype) {
  const Value weights = Softmax(op, logits, -1);
  return Convert(op, DrawClasses(op, random, weights, count, /*with_replacement=*/true), dtype);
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
