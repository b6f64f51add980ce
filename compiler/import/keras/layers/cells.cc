#include "compiler/import/keras/layers/cells.h"

#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/convolution.h"
#include "compiler/ops/convolutional_lstm.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/slicing.h"

namespace limber::keras_import {
namespace {

constexpr int64_t kAny = LayerConfig::kAny;

void IgnoreTraining(LayerConfig& config) {
  config.Ignore(
      {"dropout", "recurrent_dropout", "unit_forget_bias", "implementation", "use_cudnn"});
}

RecurrentState Converted(const RecurrentState& state, absl::FunctionRef<Value(Value)> convert) {
  return {state.hidden ? convert(state.hidden) : Value(),
          state.cell ? convert(state.cell) : Value()};
}

// Empty for the usual ones, which the tuned routines have.
std::vector<ElementFunction> ReadActivations(LayerConfig& config, Cell kind) {
  const ElementFunction activation = ReadElementActivation(config, "activation");
  if (kind == Cell::kPlain) return {activation};
  const ElementFunction gate = ReadElementActivation(config, "recurrent_activation");
  if (config.Text("activation", "") == "tanh" &&
      config.Text("recurrent_activation", "") == "sigmoid") {
    return {};
  }
  return {gate, activation, activation};
}

// Keras has the gates on the last axis, and an LSTM's as input, forget, cell and output.
Value GatesForOperator(Builder& op, Value x, Cell kind) {
  if (!x) return x;
  x = MoveAxis(op, x, -1, 0);
  if (kind != Cell::kLstm) return x;
  const Values gates = Split(op, x, 0, Shape(4, x.dim(0) / 4));
  return Concat(op, {gates[0], gates[3], gates[1], gates[2]}, 0);
}

}  // namespace

RecurrentCell ReadCell(LayerConfig& config, Cell kind, std::string_view attribute) {
  IgnoreTraining(config);
  const RecurrentOptions options = {
      .cell = kind,
      .activations = ReadActivations(config, kind),
      .linear_before_reset = kind == Cell::kGru && config.Bool("reset_after", true)};
  const int64_t units = config.Positive("units");
  const int64_t width = units * GateCount(kind);
  const Value input = config.Weight(Shape{kAny, width}, attribute);
  const Value hidden = config.Weight(Shape{units, width}, attribute);
  const Shape bias_shape = options.linear_before_reset ? Shape{2, width} : Shape{width};
  const Value bias = config.Bool("use_bias", true) ? config.Weight(bias_shape, attribute) : Value();

  auto run = [=](Builder& op, Value x, Value lengths, const RecurrentState& initial) {
    RecurrentWeights weights = {GatesForOperator(op, input, kind),
                                GatesForOperator(op, hidden, kind)};
    if (bias && options.linear_before_reset) {
      weights.input_bias = SliceAt(op, bias, 0, 0);
      weights.hidden_bias = SliceAt(op, bias, 0, 1);
    } else {
      weights.input_bias = GatesForOperator(op, bias, kind);
    }
    auto cast = [&](Value value) { return As(op, value, input.dtype()); };
    return Recur(op, cast(x), weights, lengths, Converted(initial, cast), options);
  };
  return {kind == Cell::kLstm, run};
}

RecurrentCell ReadConvolutionalCell(LayerConfig& config, int rank) {
  IgnoreTraining(config);
  const ImageFormat format(config, rank);
  const Axes taps = config.Tuple("kernel_size", rank);
  const WindowOptions window = ReadWindow(config, taps);
  const ConvolutionalLstmOptions options = {ReadElementActivation(config, "recurrent_activation"),
                                            ReadElementActivation(config, "activation")};
  const int64_t filters = config.Positive("filters");
  const Value input = config.Weight(ToShape(taps).Then({kAny, 4 * filters}), "cell");
  const Value hidden = config.Weight(ToShape(taps).Then({filters, 4 * filters}), "cell");
  const Value bias =
      config.Bool("use_bias", true) ? config.Weight(Shape{4 * filters}, "cell") : Value();

  auto run = [=](Builder& op, Value x, Value lengths, const RecurrentState& initial) {
    auto enter = [&](Value image) { return format.ToOperator(op, As(op, image, input.dtype())); };
    auto leave = [&](Value image) { return format.FromOperator(op, image); };
    const Shape steps_and_batch = x.shape().Before(2);
    const Value frames = Reshape(op, x, x.shape().From(2).Inserting(0, Product(steps_and_batch)));
    const Value gates =
        Convolution(op, enter(frames), KernelForOperator(op, input), bias, {window});
    const RecurrentResult result = ConvolutionalLstm(
        op, Reshape(op, gates, steps_and_batch.Then(gates.shape().From(1))),
        KernelForOperator(op, hidden), lengths, Converted(initial, enter), options);
    return RecurrentResult{
        format.is_channels_last() ? MoveAxis(op, result.outputs, 2, -1) : result.outputs,
        Converted(result.last, leave)};
  };
  return {/*has_cell_state=*/true, run};
}

std::vector<RecurrentCell> ReadCells(LayerConfig& holder, const Json& entry,
                                     std::string_view attribute) {
  std::vector<RecurrentCell> cells;
  holder.Part(entry, attribute, [&](LayerConfig& config) {
    if (entry.IsA("StackedRNNCells")) {
      GroupNames groups;
      for (const Json& inner : config.Get("cells").list()) {
        const auto more = ReadCells(config, inner, "cells/" + groups.Next(inner));
        cells.insert(cells.end(), more.begin(), more.end());
      }
      return;
    }
    const bool is_lstm = entry.IsA("LSTMCell");
    const bool is_gru = entry.IsA("GRUCell");
    Expect(is_lstm || is_gru || entry.IsA("SimpleRNNCell"),
           "expected an LSTMCell, a GRUCell, a SimpleRNNCell or StackedRNNCells");
    cells = {ReadCell(config, is_lstm ? Cell::kLstm : is_gru ? Cell::kGru : Cell::kPlain, "")};
  });
  return cells;
}

}  // namespace limber::keras_import
