#include "compiler/backends/cpu/tiled_product.h"

#include "compiler/backends/cpu/balance.h"
#include "compiler/backends/lowering.h"
#include "compiler/backends/rounding.h"
#include "compiler/passes/editing.h"
#include "kernels/cpu/images.h"

namespace limber {
namespace {

using composite::Factor;
using enum DType;

int ElementsInStep(DType left_type) { return sizeof(cpu::Word) / ByteSize(left_type); }

// The elements of a step, side by side.
Expr WordOf(int step, absl::FunctionRef<Expr(int)> element) {
  Expr word = Cast(kUInt32, 0);
  for (int i = 0; i < step; ++i)
    word = word | Cast(kUInt32, Bitcast(step == 4 ? kUInt8 : kUInt16, element(i)))
                      << (i * 32 / step);
  return word;
}

// The same levels, from bytes of the given sign. They have a zero point.
Factor WithType(Builder& op, const Factor& bytes, DType dtype) {
  const Shape& shape = bytes.values.shape();
  const Index at = LoopIndex(shape);
  auto shifted = [&](Expr byte) { return WithSignOf(dtype, byte); };
  Factor result = bytes;
  if (bytes.dtype() != dtype) result.values = op.Materialize(shape, shifted(bytes.values[at]));
  result.zero_point = Compactly(
      op, shape, shifted(bytes.zero_point ? bytes.zero_point[at] : Cast(bytes.dtype(), 0)));
  return result;
}

}  // namespace

Expr WithSignOf(DType dtype, Expr byte) {
  return byte.dtype() == dtype ? byte : Bitcast(dtype, Bitcast(kInt8, byte) ^ INT8_MIN);
}

absl::Status CheckTypes(const Factor& left, const Factor& right) {
  for (const Factor* factor : {&left, &right}) {
    if (!IsByte(factor->dtype()) && ComputeType(factor->dtype()) != kFloat32)
      return Decline("no tile multiplies ", factor->dtype());
  }
  return absl::OkStatus();
}

bool IsWorthRounding(const Factor& weights) {
  const Shape& shape = weights.values.shape();
  return weights.is_constant && (shape[1] >= kLeastRoundedExtent && shape[1] <= kMostByteProducts &&
                                 shape[2] >= kLeastRoundedExtent)
                                    .proved();
}

Factor AsUnsignedBytes(Builder& op, const Factor& bytes) { return WithType(op, bytes, kUInt8); }

Factor AsWeights(Builder& op, const Factor& right, Precision precision, bool wants_bytes) {
  if (IsByte(right.dtype()) && (wants_bytes || right.is_constant)) {
    Factor bytes = WithType(op, right, kInt8);
    bytes.zero_point = UnlessZero(bytes.zero_point);
    return bytes;
  }
  if (wants_bytes) return WeightsAsBytes(op, Dequantized(op, right));
  if (right.is_constant && IsHalf(right.dtype())) return right;
  const bool is_halved = right.is_constant && precision == Precision::kBFloat16;
  return {.values = Dequantized(op, right, is_halved ? kBFloat16 : kFloat32),
          .is_constant = right.is_constant};
}

Value PackPanels(Builder& op, Value right, DType left_type, Shape runs) {
  const int step = ElementsInStep(left_type);
  if (step == 1 || runs.empty()) runs = {1, right.dim(1)};
  const Dim run_length = runs[1];
  const Shape steps = {runs[0], CeilDivide(run_length, step)};
  const Shape packed = {right.dim(0), CeilDivide(right.dim(2), cpu::kPanelWidth), Product(steps),
                        cpu::kPanelWidth};
  const Index at = LoopIndex(packed);
  const Expr column = at[1] * cpu::kPanelWidth + at[3];
  if (step == 1)
    return op.Materialize(packed, If(column < right.dim(2), right[{at[0], at[2], column}], 0));

  const Index place = Unflatten(at[2], steps);
  const Expr word = WordOf(step, [&](int i) {
    const Expr in_run = place[1] * step + i;
    return If(in_run < run_length, right[{at[0], place[0] * run_length + in_run, column}], 0);
  });
  return op.Materialize(packed, If(column < right.dim(2), word, 0));
}

Expr FromPanels(Value panels, DType dtype, Expr k, Expr column) {
  const int step = ByteSize(panels.dtype()) / ByteSize(dtype);
  const Expr word = panels[{0, column / cpu::kPanelWidth, k / step, column % cpu::kPanelWidth}];
  if (!IsByte(dtype)) return word;
  const Expr byte = step == 1 ? word : Cast(kInt8, word >> Cast(kUInt32, k % step * 8));
  return WithSignOf(dtype, byte);
}

Value ColumnSums(Builder& op, Value right) {
  const Shape shape = {right.dim(0), CeilDivide(right.dim(2), cpu::kPanelWidth), cpu::kPanelWidth};
  const Index at = LoopIndex(shape);
  const Expr column = at[1] * cpu::kPanelWidth + at[2];
  const Expr sum = Reduce(Op::kAdd, right.dim(1),
                          [&](Expr k) { return Cast(kInt32, right[{at[0], k, column}]); });
  return op.Materialize(shape, If(column < right.dim(2), sum, 0));
}

TiledProduct::TiledProduct(Builder& op, const Factor& left, const Factor& right,
                           const Options& options)
    : options_(options) {
  // Real sums must not wrap around, as integer ones do.
  const bool are_bytes =
      IsByte(left.dtype()) && IsByte(right.dtype()) &&
      (left.gives_integers() || (right.values.dim(1) <= kMostByteProducts).proved());
  const Precision rounding = IsWorthRounding(right) ? options.precision : Precision::kFloat32;
  if (are_bytes || IsInteger(rounding)) {
    left_ = are_bytes ? AsUnsignedBytes(op, left)
                      : ActivationsAsBytes(op, Dequantized(op, left), options_.first_shared_axis);
    right_ = AsWeights(op, right, options.precision, /*wants_bytes=*/true);
  } else if (rounding == Precision::kBFloat16 && options.has_pair_tile && !IsByte(right.dtype())) {
    std::tie(left_, right_) =
        AsPairs(op, Dequantized(op, left), Dequantized(op, right), options.family);
  } else {
    left_ = {Dequantized(op, left)};
    right_ = AsWeights(op, right, options.precision, /*wants_bytes=*/false);
  }

  const std::optional<Scalar> fixed_scale =
      left_.scale ? UniformElement(left_.scale) : std::nullopt;
  if (fixed_scale && right_.scale) {
    const Shape& shape = right_.scale.shape();
    right_.scale = op.Materialize(shape, right_.scale[LoopIndex(shape)] * *fixed_scale);
    left_.scale = {};
  }
}

std::string TiledProduct::NameOf(std::string_view routine) const {
  return cpu::TiledName(routine, left_.dtype(), right_.dtype());
}

Dim TiledProduct::padded_run_length() const {
  const int step = ElementsInStep(left_.dtype());
  return CeilDivide(options_.run_length, step) * step;
}

Value TiledProduct::PaddedLeft(Builder& op) const {
  const Value values = left_.values;
  if (padded_run_length() == options_.run_length) return values;
  const Shape runs = {options_.left_runs, padded_run_length()};
  const Shape shape = values.shape().With(-1, Product(runs));
  auto padded = [&](const Index& at) {
    const Index place = Unflatten(at[-1], runs);
    // The weights of the padding are 0, so any value would do. A level of 0 is the fastest.
    return If(place[1] < options_.run_length,
              values[at.With(-1, place[0] * options_.run_length + place[1])],
              left_.zero_point ? left_.zero_point[at] : Expr(0));
  };
  const int step = ElementsInStep(values.dtype());
  if (shape[-1] != step || !options_.run_length.constant())
    return op.Materialize(shape, padded(LoopIndex(shape)));
  // As one word for each pixel, vectors can run along the pixels.
  const Index at = LoopIndex(shape.With(-1, 1));
  return op.Materialize(shape.With(-1, 1),
                        WordOf(step, [&](int i) { return padded(at.With(-1, i)); }));
}

cpu::ZeroPointsOf<Symbolic> TiledProduct::ZeroPoints(Builder& op) const {
  if (!left_.zero_point) return {};
  const bool is_one = left_.zero_point.count() == 1;
  Shape each = left_.values.shape();
  std::fill(each.begin() + options_.first_shared_axis, each.end(), 1);
  return {
      .first = is_one ? left_.zero_point : op.Materialize(each, left_.zero_point[LoopIndex(each)]),
      .stride = is_one ? 0 : 1,
      .column_sums = ColumnSums(op, right_.values)};
}

cpu::BalanceOf<Symbolic> TiledProduct::Balance(Builder& op, Value panels) const {
  if (!right_.is_constant) return {};
  return BalanceOfPanels(op, panels);
}

Value TiledProduct::RunTotals(Builder& op) const {
  if (!right_.zero_point) return {};
  const Shape shape = left_.values.shape().With(-1, options_.left_runs);
  const Index at = LoopIndex(shape);
  return op.Materialize(shape, Reduce(Op::kAdd, options_.run_length, [&](Expr k) {
                          return LevelOf(left_, at.With(-1, at[-1] * options_.run_length + k));
                        }));
}

Expr TiledProduct::Finish(Expr sum, const Index& in_left, const Index& in_right,
                          absl::FunctionRef<Expr()> left_total) const {
  if (right_.zero_point) sum = sum - Cast(sum.dtype(), right_.zero_point[in_right]) * left_total();
  if (right_.scale) sum = Cast(kFloat32, sum) * right_.scale[in_right];
  return left_.scale ? Cast(kFloat32, sum) * left_.scale[in_left] : sum;
}

}  // namespace limber
