#include "compiler/ops/fourier.h"

#include <numbers>

#include "compiler/ops/complex.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/scan.h"

namespace limber {
namespace {

constexpr DType kWide = DType::kFloat64;

// So that the square of a position fits an int64.
constexpr int kMaxLengthBits = 30;

// The fixed lengths for which a product with a matrix beats butterflies, given enough rows to pay
// for making the matrix.
constexpr Range kMatrixLengths = {32, 400};
constexpr int64_t kRowsThatPayForAMatrix = 128;

// Each divisor of this is a length that composite::Fourier takes, as each power of 2 is.
constexpr int64_t kSmoothLengths = (int64_t{1} << 20) * 2187 * 15625 * 343 * 11 * 13;

Complex OrZero(Expr present, Complex z) {
  return {If(present, z.real, 0), If(present, z.imaginary, 0)};
}

// "Planes" are complex rows as a float64 tensor of [2, rows, length].
Value MakePlanes(Builder& op, Dim rows, Dim length,
                 absl::FunctionRef<Complex(Expr row, Expr column)> element) {
  return op.Generate(kWide, {2, rows, length},
                     [&](const Index& at) { return element(at[1], at[2]).Part(at[0]); });
}

Complex At(Value planes, Expr row, Expr column) {
  return {planes[{0, row, column}], planes[{1, row, column}]};
}

// One row of exp(sign * 2 pi i * turn(k) / period). Reducing the integer first keeps it accurate.
Value Roots(Builder& op, Dim count, int sign, Dim period, absl::FunctionRef<Expr(Expr k)> turn) {
  return MakePlanes(op, 1, count, [&](Expr, Expr k) -> Complex {
    const Expr angle =
        Cast(kWide, turn(k) % period) * (2 * std::numbers::pi * sign) / Cast(kWide, period);
    return {Cos(angle), Sin(angle)};
  });
}

Value RootsOfUnity(Builder& op, Dim length, int sign) {
  return Roots(op, length, sign, length, [](Expr k) { return k; });
}

// The least b with n <= 2^b.
Dim BitsFor(Dim n) {
  Dim bits = 0;
  for (int bit = 0; bit <= kMaxLengthBits; ++bit) bits += (n > (int64_t{1} << bit)).value();
  return bits;
}

// Stockham's transform of rows of length 2^bits. Before each stage, a row holds bin k of its r-th
// decimated sequence at k * 2 * half + r, and the stage merges sequences r and r + half.
Value Butterflies(Builder& op, Value planes, Dim bits, int sign) {
  const Dim length = planes.dim(2);
  const Value roots = RootsOfUnity(op, length, sign);
  return op.Loop(bits, {planes}, [&](Dim stage, const Values& carried) {
    const Expr half = Expr(length) >> (stage + 1);
    const Value merged = MakePlanes(op, planes.dim(1), length, [&](Expr row, Expr column) {
      const Expr bin = column & -half;
      const Expr even = (column + bin) & (length - 1);
      return At(carried[0], row, even) + At(roots, 0, bin) * At(carried[0], row, even + half);
    });
    return Builder::LoopStep{{merged}};
  })[0];
}

Value AsComposite(Builder& op, Value planes, int sign, absl::FunctionRef<Values()> definition) {
  return op.Composite(composite::Fourier{planes, RootsOfUnity(op, planes.dim(2), sign)},
                      definition)[0];
}

Value CompositeButterflies(Builder& op, Value planes, Dim bits, int sign) {
  return AsComposite(op, planes, sign, [&] { return Values{Butterflies(op, planes, bits, sign)}; });
}

Dim PowerOfTwo(Builder& op, Dim bits) {
  return op.SizeOf(Expr(Dim(1)) << bits, {1, int64_t{2} << kMaxLengthBits});
}

// Bluestein's transform of rows of any length, as a convolution of a length that is a power of 2.
Value Chirp(Builder& op, Value planes, int sign, decltype(Butterflies)& transform) {
  const Dim rows = planes.dim(1);
  const Dim length = planes.dim(2);
  const Dim bits = BitsFor(2 * length - 1);
  const Dim padded = PowerOfTwo(op, bits);
  const Value chirp = Roots(op, length, sign, 2 * length, [](Expr k) { return k * k; });

  const Value signal = MakePlanes(op, rows, padded, [&](Expr row, Expr t) {
    return OrZero(t < length, At(planes, row, t) * At(chirp, 0, t));
  });
  const Value filter = MakePlanes(op, 1, padded, [&](Expr, Expr t) {
    const Expr distance = Min(t, padded - t);
    return OrZero(distance < length, At(chirp, 0, distance).Conjugate());
  });
  const Value spectrum = transform(op, signal, bits, -1);
  const Value response = transform(op, filter, bits, -1);
  const Value filtered = MakePlanes(op, rows, padded, [&](Expr row, Expr k) {
    return At(spectrum, row, k) * At(response, 0, k);
  });
  const Value convolved = transform(op, filtered, bits, 1);
  const Value scaled = Map(op, chirp, [&](Expr x) { return x / Cast(kWide, padded); });
  return MakePlanes(op, rows, length,
                    [&](Expr row, Expr k) { return At(convolved, row, k) * At(scaled, 0, k); });
}

// These two take [rows, length, parts] and give the sums as [rows, bins, result_parts].

Value SumByButterflies(Builder& op, Value signal, Dim bins, Dim result_parts, int sign) {
  const Dim length = signal.dim(1);
  const Value planes = op.Generate(kWide, {2, signal.dim(0), length}, [&](const Index& at) {
    return If(at[0] < signal.dim(2), signal[{at[1], at[2], at[0]}], 0);
  });
  const Dim bits = BitsFor(length);
  const Condition is_power_of_two = Eq(PowerOfTwo(op, bits), length);
  auto of_any_length = [&] {
    return op.If(
        is_power_of_two, [&] { return Values{Butterflies(op, planes, bits, sign)}; },
        [&] { return Values{Chirp(op, planes, sign, Butterflies)}; });
  };
  const Value sums = op.If(
      is_power_of_two || Eq(kSmoothLengths % length, 0),
      [&] { return Values{AsComposite(op, planes, sign, of_any_length)}; },
      [&] { return Values{Chirp(op, planes, sign, CompositeButterflies)}; })[0];
  return op.Generate(kWide, {signal.dim(0), bins, result_parts},
                     [&](const Index& at) { return sums[{at[2], at[0], at[1]}]; });
}

Value SumByMatrix(Builder& op, Value signal, Dim bins, Dim result_parts, int sign, DType dtype) {
  const Dim rows = signal.dim(0);
  const Dim length = signal.dim(1);
  const Dim parts = signal.dim(2);
  const Value roots = RootsOfUnity(op, length, sign);
  const Value basis = op.Generate(dtype, {length, parts, bins, result_parts}, [&](const Index& at) {
    const Complex unit = {Cast(kWide, 1 - at[1]), Cast(kWide, at[1])};
    return (unit * At(roots, 0, at[0] * at[2] % length)).Part(at[3]);
  });
  const Value sums = MatMul(op, Reshape(op, Convert(op, signal, dtype), {rows, length * parts}),
                            Reshape(op, basis, {length * parts, bins * result_parts}));
  return Reshape(op, sums, {rows, bins, result_parts});
}

// In the signal's ComputeType.
Value Sum(Builder& op, Value signal, Dim bins, Dim result_parts, int sign) {
  const DType dtype = ComputeType(signal.dtype());
  auto by_butterflies = [&] {
    return Values{Convert(op, SumByButterflies(op, signal, bins, result_parts, sign), dtype)};
  };
  auto by_matrix = [&](DType factors) {
    return Values{Convert(op, SumByMatrix(op, signal, bins, result_parts, sign, factors), dtype)};
  };
  const int64_t length = signal.dim(1).constant().value_or(Range::kHighest);
  // So few terms in float32 would often cancel to 0 in both parts of a bin, whose phase models then
  // compute as 0 / 0.
  if (length < kMatrixLengths.low && (length & (length - 1)) != 0) return by_matrix(kWide)[0];
  const bool suits_matrix =
      kMatrixLengths.low <= length && length <= kMatrixLengths.high && dtype != kWide;
  return op.If(
      Condition(suits_matrix) && signal.dim(0) >= kRowsThatPayForAMatrix,
      [&] { return by_matrix(dtype); }, by_butterflies)[0];
}

// From [outer, given, inner, parts] to [outer, inner, length, parts], with zeros for what is not
// given. If `mirrored`, the upper half is the conjugate of the lower.
Value WholeSignals(Builder& op, Value x, Dim length, bool mirrored) {
  return op.Generate(x.dtype(), {x.dim(0), x.dim(2), length, x.dim(3)}, [&](const Index& at) {
    const Expr t = mirrored ? Min(at[2], length - at[2]) : at[2];
    const Expr sample = If(t < x.dim(1), x[{at[0], t, at[1], at[3]}], 0);
    return Select(Ne(t, at[2]) && Eq(at[3], 1), -sample, sample);
  });
}

}  // namespace

Value Dft(Builder& op, Value signal, Dim axis, const FourierOptions& options) {
  ExpectFloat(signal);
  const int rank = signal.rank();
  Expect(rank >= 2, "expected a signal axis and an axis of parts, got ", signal.type());
  const Dim parts = signal.dim(-1);
  op.Require(parts >= 1 && parts <= 2, "expected 1 (real) or 2 (complex) on the last axis, got ",
             signal.shape());
  op.Require(axis >= -rank && axis < rank - 1 && Ne(axis, -1), "axis ", axis,
             " is not a signal axis of ", signal.shape());
  axis = axis % rank;
  const Shape around = SizesAround(op, signal.shape().Before(-1), axis);

  const bool to_real = options.inverse && options.one_sided;
  const Dim length = options.length.value_or(to_real ? 2 * (around[1] - 1) : around[1]);
  op.Require(length >= 1 && length <= (1 << kMaxLengthBits), "expected a length from 1 to ",
             1 << kMaxLengthBits, ", got ", length);
  const Dim bins = options.one_sided && !to_real ? length / 2 + 1 : length;
  const Dim result_parts = to_real ? 1 : 2;

  const Value whole = WholeSignals(op, Reshape(op, signal, around.Then({parts})), length, to_real);
  const Value rows = Reshape(op, whole, {around[0] * around[2], length, parts});
  const int sign = options.inverse ? 1 : -1;
  const Value sums = Sum(op, rows, bins, result_parts, sign);
  const Value result = Map(
      op, Reshape(op, sums, {around[0], around[2], bins, result_parts}),
      [&](Expr sum) { return options.inverse ? sum / Cast(sum.dtype(), length) : sum; },
      signal.dtype());

  Shape shape = signal.shape().With(-1, result_parts);
  for (int i = 0; i < rank - 1; ++i) shape[i] = Select(Eq(axis, i), bins, shape[i]);
  return Reshape(op, Transpose(op, result, {0, 2, 1, 3}), shape);
}

Value Stft(Builder& op, Value signal, Dim frame_length, Dim hop, Value window, bool one_sided) {
  ExpectFloat(signal);
  Expect(signal.rank() == 3, "expected [batch, samples, parts], got ", signal.type());
  op.Require(hop >= 1, "expected a frame step of 1 or more, got ", hop);
  op.Require(frame_length >= 1 && frame_length <= signal.dim(1),
             "expected a frame length from 1 to ", signal.dim(1), ", got ", frame_length);
  if (window) {
    op.Require(Eq(window.dim(0), frame_length), "expected a window of length ", frame_length,
               ", got shape ", window.shape());
  }
  const Shape shape = {signal.dim(0), (signal.dim(1) - frame_length) / hop + 1, frame_length,
                       signal.dim(2)};
  const Value frames = op.Generate(ComputeType(signal.dtype()), shape, [&](const Index& at) {
    const Expr sample = signal[{at[0], at[1] * hop + at[2], at[3]}];
    return window ? sample * window[{at[2]}] : sample;
  });
  return Convert(op, Dft(op, frames, 2, {.one_sided = one_sided}), signal.dtype());
}

}  // namespace limber
