#include "compiler/ops/spectrum.h"

#include <numbers>

namespace limber {
namespace {

Expr Real(Expr x) { return Cast(DType::kFloat64, x); }

// The mel scale is a multiple of log(1 + hertz / kMelKnee), and the multiple cancels.
constexpr double kMelKnee = 700;

}  // namespace

Value CosineWindow(Builder& op, DType dtype, Dim size, bool periodic,
                   absl::Span<const double> coefficients) {
  op.RequireValidShape({size});
  return op.Generate(dtype, {size}, [&](const Index& at) {
    const Expr angle = 2 * std::numbers::pi * Real(at[0]) / Real(periodic ? size : size - 1);
    Expr sum = coefficients[0];
    for (size_t j = 1; j < coefficients.size(); ++j) sum = sum + coefficients[j] * Cos(angle * j);
    return sum;
  });
}

Value MelWeights(Builder& op, DType dtype, const MelBands& bands) {
  op.Require(bands.dft_length >= 1 && bands.sample_rate >= 1,
             "expected a positive DFT length and sample rate, got ", bands.dft_length, " and ",
             bands.sample_rate);
  const Shape shape = {bands.dft_length / 2 + 1, bands.count};
  op.RequireValidShape(shape);
  // Band j rises from corner j to corner j + 1, and falls to corner j + 2.
  const Value corners = op.Generate(DType::kFloat64, {bands.count + 2}, [&](const Index& at) {
    const Expr low = kMelKnee + Real(bands.lowest_hertz);
    const Expr high = kMelKnee + Real(bands.highest_hertz);
    const Expr hertz = low * Pow(high / low, Real(at[0]) / Real(bands.count + 2)) - kMelKnee;
    return Floor((Real(bands.dft_length) + 1) * hertz / Real(bands.sample_rate));
  });
  return op.Generate(dtype, shape, [&](const Index& at) {
    const Expr bin = Real(at[0]);
    const Expr peak = corners[{at[1] + 1}];
    const Expr foot = Select(bin < peak, corners[{at[1]}], corners[{at[1] + 2}]);
    return Select(Eq(bin, peak), 1,
                  Select(Eq(foot, peak), 0, Max((bin - foot) / (peak - foot), 0)));
  });
}

}  // namespace limber
