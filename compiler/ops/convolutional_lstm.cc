#include "compiler/ops/convolutional_lstm.h"

#include "compiler/ops/convolution.h"
#include "compiler/ops/elementwise.h"

namespace limber {

RecurrentResult ConvolutionalLstm(Builder& op, Value inputs, Value weights, Value lengths,
                                  const RecurrentState& initial,
                                  const ConvolutionalLstmOptions& options) {
  enum : uint8_t { kInput, kForget, kCandidate, kOutput, kGates };
  ExpectFloat(inputs);
  const DType dtype = inputs.dtype();
  const Dim steps = inputs.dim(0);
  const Dim channels = weights.dim(1);
  const Shape shape = inputs.shape().From(1).With(1, channels);
  RequireShape(op, "gates", inputs, inputs.shape().With(2, channels * +kGates));
  RequireShape(op, "recurrent weights", weights, weights.shape().With(0, channels * +kGates));
  if (lengths) RequireShape(op, "sequence lengths", lengths, {shape[0]});

  auto per_unit = [&](Builder::Element element) { return op.Generate(dtype, shape, element); };
  auto start = [&](Value given) {
    if (!given) return Full(op, dtype, shape, 0);
    RequireShape(op, "an initial state", given, shape);
    return per_unit([&](const Index& at) { return given[at]; });
  };
  auto advance = [&](Dim step, const Values& before) -> Builder::LoopStep {
    const Value hidden = before[1];
    const Value cell = before[2];
    const Value recalled =
        Convolution(op, hidden, weights, {}, {.window = {.padding = Padding::kSameUpper}});
    auto sum = [&](int gate, const Index& unit) {
      const Index at = unit.With(1, gate * channels + unit[1]);
      return inputs[at.Inserting(0, step)] + recalled[at];
    };
    auto if_running = [&](const Index& at, Expr next, Expr otherwise) {
      return lengths ? Select(Expr(step) < lengths[{at[0]}], next, Widen(otherwise)) : next;
    };
    const Value next_cell = per_unit([&](const Index& at) {
      const Expr added = options.gate(sum(kInput, at)) * options.activation(sum(kCandidate, at));
      return if_running(at, options.gate(sum(kForget, at)) * Widen(cell[at]) + added, cell[at]);
    });
    const Value next_hidden = per_unit([&](const Index& at) {
      const Expr shown = options.activation(Widen(next_cell[at]));
      return if_running(at, options.gate(sum(kOutput, at)) * shown, hidden[at]);
    });
    const Value outputs =
        op.Update(before[0], shape, [&](const Index& at, Value) -> Builder::Store {
          return {at.Inserting(0, step), Cast(dtype, if_running(at, Widen(next_hidden[at]), 0))};
        });
    return {{outputs, next_hidden, next_cell}};
  };
  const Values carried = {Full(op, dtype, shape.Inserting(0, steps), 0), start(initial.hidden),
                          start(initial.cell)};
  const Values results = op.Loop(steps, carried, advance);
  return {results[0], {results[1], results[2]}};
}

}  // namespace limber
