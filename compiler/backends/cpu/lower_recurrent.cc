#include "base/status_macros.h"
#include "compiler/backends/cpu/lower.h"
#include "compiler/backends/cpu/tiled_product.h"
#include "kernels/cpu/images.h"
#include "kernels/cpu/recurrent.h"

namespace limber {
namespace {

using composite::Factor;

constexpr int64_t kWorkspaceStates = 3;

Value UnlessFull(Value lengths, Dim steps) {
  const Expr* element = ElementOf(lengths);
  return element != nullptr && element->size() == steps ? Value() : lengths;
}

// From [gates, panels, ...], so that each panel of units has its share of every gate.
Value ByPanel(Builder& op, Value by_gate) {
  const Axes order = Axes{1, 0}.Then(AxisRange(2, by_gate.rank()));
  const Shape shape = by_gate.shape().Pick(order);
  return op.Materialize(shape, by_gate[LoopIndex(shape).Pick(order)]);
}

// The routine takes no zero point for the weights. float16 holds their levels exactly.
Factor Centered(Builder& op, const Factor& weights) {
  if (!weights.zero_point) return weights;
  return {.values = Dequantized(op, weights.Unscaled(), DType::kFloat16),
          .scale = weights.scale,
          .is_constant = true};
}

}  // namespace

Lowered LowerRecurrent(Builder& op, const composite::Recurrent& layer, const Values& results,
                       Precision precision) {
  LIMBER_RETURN_IF_ERROR(CheckTypes({layer.inputs}, layer.weights));
  const Shape& shape = results[0].shape();
  const Dim steps = shape[0];
  const Dim batch = shape[1];
  const Dim hidden = shape[2];
  const Shape matrices = {layer.cell == RecurrentCell::kLstm ? 4 : 3, hidden, hidden};
  const Factor given = Rearranged(op, layer.weights, matrices, [&](const Index& at) {
    return Index{at[0] * hidden + at[2], at[1]};
  });
  const bool rounds =
      IsInteger(precision) && IsWorthRounding(given) && (hidden <= cpu::kMostByteUnits).proved();
  const Factor weights = Centered(op, AsWeights(op, given, precision, rounds));
  const DType state_type = rounds && !IsFloat(weights.dtype()) ? DType::kUInt8 : DType::kFloat32;

  Values written;
  for (Value result : results) written.emplace_back(result.type());
  cpu::RecurrentCall<Symbolic> call = {
      .steps = steps,
      .batch = batch,
      .hidden = hidden,
      .reverse = int{layer.reverse},
      .cell = layer.cell,
      .inputs = DenseMatrices(
          op.Materialize(layer.inputs.shape(), layer.inputs[LoopIndex(layer.inputs.shape())])),
      .outputs = DenseMatrices(written[0]),
      .weights = ByPanel(op, PackPanels(op, weights.values, state_type)),
      .reset_bias = UnlessZero(layer.reset_bias),
      .lengths = UnlessFull(layer.lengths, steps),
      .initial_hidden = UnlessZero(layer.first_hidden),
      .initial_cell = UnlessZero(layer.first_cell),
      .final_hidden = written[1],
      .final_cell = layer.first_cell ? written[2] : Value(),
      .workspace = Value(Type{DType::kFloat32, {kWorkspaceStates, batch, hidden}})};
  if (weights.scale) {
    const Shape row = matrices.With(1, 1);
    const Value scales = op.Materialize(row, weights.scale[LoopIndex(row)]);
    call.weight_scales = ByPanel(op, PackPanels(op, scales));
  }
  if (state_type == DType::kUInt8) call.weight_sums = ByPanel(op, ColumnSums(op, weights.values));

  Values with_workspace = written;
  with_workspace.push_back(call.workspace.tensor());
  CallRoutine(op, cpu::TiledName("recurrent", state_type, weights.dtype()), call,
              Flops(matrices.Then({steps, batch})), with_workspace);
  return written;
}

}  // namespace limber
