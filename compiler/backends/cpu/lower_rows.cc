#include "compiler/backends/cpu/lower.h"
#include "compiler/ops/movement.h"
#include "kernels/cpu/rows.h"

namespace limber {
namespace {

// Generated code takes each exponential twice, but it fuses with its neighbours.
constexpr int64_t kShortestSoftmaxRow = 64;

}  // namespace

Lowered LowerSoftmax(Builder& op, const composite::Softmax& softmax, Value result) {
  const Value input = softmax.input;
  if (input.dtype() != DType::kFloat32 || result.dtype() != input.dtype())
    return Decline("it is of ", input.dtype());
  if (softmax.axis != input.rank() - 1) return Decline("it is not along the last axis");
  const Dim length = input.dim(-1);
  if ((length < kShortestSoftmaxRow).proved())
    return Decline("its rows have only ", length, " scores");
  const Dim rows = Product(input.shape().Before(-1));
  const Value weights(result.type());
  CallRoutine(
      op, "softmax",
      cpu::SoftmaxCall<Symbolic>{.rows = rows,
                                 .length = length,
                                 .zeroed_rows = softmax.zeroed_rows,
                                 .scores = DenseMatrices(Reshape(op, input, {1, rows, length})),
                                 .weights = weights},
      0, {weights});
  return Values{weights};
}

Lowered LowerRunningSum(Builder& op, const composite::RunningSum& sum, Value result) {
  const Shape& shape = result.shape();
  const Value sums(result.type());
  CallRoutine(op, "running_sum",
              cpu::RunningSumCall<Symbolic>{.before = shape[0],
                                            .along = shape[1],
                                            .after = shape[2],
                                            .exclusive = sum.exclusive,
                                            .reverse = sum.reverse,
                                            .in_float64 = sum.in_float64,
                                            .terms = DenseMatrices(Reshape(
                                                op, sum.terms, {1, shape[0], shape[1] * shape[2]})),
                                            .sums = sums},
              0, {sums});
  return Values{sums};
}

Lowered LowerFourier(Builder& op, const composite::Fourier& fourier, Value result) {
  const Dim rows = result.dim(1);
  const Dim length = result.dim(2);
  const Value spectra(result.type());
  const Value workspace(
      Type{result.dtype(), {2, Select(length > cpu::kLongestRowInScratch, rows, 0), length}});
  CallRoutine(op, "fourier",
              cpu::FourierCall<Symbolic>{.rows = rows,
                                         .length = length,
                                         .planes = fourier.planes,
                                         .roots = fourier.roots,
                                         .spectra = spectra,
                                         .workspace = workspace},
              0, {spectra, workspace});
  return Values{spectra};
}

}  // namespace limber
