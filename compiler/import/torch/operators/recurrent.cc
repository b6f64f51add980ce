#include "compiler/ops/recurrent.h"

#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/activation.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/slicing.h"

namespace limber::torch_import {
namespace {

// From PyTorch's order of gates: input, forget, cell, output; or reset, update, new.
Value InGateOrder(Builder& op, Value stacked, Cell cell) {
  if (!stacked || cell == Cell::kPlain) return stacked;
  const Values gates =
      Split(op, stacked, 0, Shape(GateCount(cell), stacked.dim(0) / GateCount(cell)));
  return Concat(op,
                cell == Cell::kGru ? Values{gates[1], gates[0], gates[2]}
                                   : Values{gates[0], gates[3], gates[1], gates[2]},
                0);
}

// The weights are those of the input and the state, then their biases if there are any, and last
// any projection.
RecurrentResult RunLayer(Builder& op, Value x, Values weights, const Values& state,
                         RecurrentOptions options) {
  Expect(state.size() == (options.cell == Cell::kLstm ? 2 : 1),
         "expected the parts of the cell's state");
  const Value projection = weights.size() % 2 == 1 ? weights.back() : Value();
  if (projection) weights.pop_back();
  weights.resize(4);
  for (Value& part : weights) part = InGateOrder(op, part, options.cell);
  options.linear_before_reset = options.cell == Cell::kGru;
  return Recur(op, x,
               {.input = weights[0],
                .hidden = weights[1],
                .input_bias = weights[2],
                .hidden_bias = weights[3],
                .projection = projection},
               {}, {state[0], state.size() > 1 ? state[1] : Value()}, options);
}

Adapter Layers(const RecurrentOptions& cell) {
  return [=](Builder& op, AtenNode& node) {
    Expect(node.overload() == "input", "packed sequences are not supported; pad them instead");
    const bool drops = node.Float("dropout") > 0;
    Expect(!node.Flag("train") || !drops,
           "dropout between layers is not supported; call model.eval() first");
    const int64_t layers = node.Int("num_layers");
    const int directions = node.Flag("bidirectional") ? 2 : 1;
    const PerAxis<Value> parameters = node.Tensors("params");
    const int unprojected = node.Flag("has_biases") ? 4 : 2;
    const bool projects =
        cell.cell == Cell::kLstm && parameters.rank() / directions / (unprojected + 1) == layers;
    const int each = unprojected + (projects ? 1 : 0);
    Expect(layers > 0 && layers <= parameters.rank() &&
               parameters.rank() == layers * directions * each,
           "expected ", each, " parameters for each layer and direction, got ", parameters.rank(),
           " in all");
    auto time_major = [&](Value x) {
      return node.Flag("batch_first") ? Transpose(op, x, {1, 0, 2}) : x;
    };

    const Values initial = node.Tensors("hx");
    for (Value part : initial) {
      op.Require(Eq(part.dim(0), layers * directions),
                 "expected a state for each layer and direction, got ", part.shape());
    }
    Value x = time_major(node.self());
    Values hidden;
    Values cells;
    for (int64_t layer = 0; layer < layers; ++layer) {
      Values outputs;
      for (int direction = 0; direction < directions; ++direction) {
        const int64_t index = layer * directions + direction;
        Values state;
        for (Value part : initial) state.push_back(SliceAt(op, part, 0, index));
        RecurrentOptions options = cell;
        options.reverse = direction == 1;
        const RecurrentResult result =
            RunLayer(op, x, parameters.From(index * each).Before(each), state, options);
        outputs.push_back(result.outputs);
        hidden.push_back(Unsqueeze(op, result.last.hidden, {0}));
        if (cell.cell == Cell::kLstm) cells.push_back(Unsqueeze(op, result.last.cell, {0}));
      }
      x = Concat(op, outputs, -1);
    }
    return Values{time_major(x), Concat(op, hidden, 0),
                  cells.empty() ? Value() : Concat(op, cells, 0)};
  };
}

Adapter OneStep(const RecurrentOptions& cell) {
  return [=](Builder& op, AtenNode& node) {
    const Values weights = {node.Tensor("w_ih"), node.Tensor("w_hh"), node.OptionalTensor("b_ih"),
                            node.OptionalTensor("b_hh")};
    const RecurrentState last =
        RunLayer(op, Unsqueeze(op, node.self(), {0}), weights, node.Tensors("hx"), cell).last;
    return Values{last.hidden, last.cell};
  };
}

const AtenFamily kFamily("Recurrent layers",
                         {
                             {"gru", Layers({.cell = Cell::kGru})},
                             {"gru_cell", OneStep({.cell = Cell::kGru})},
                             {"lstm", Layers({.cell = Cell::kLstm})},
                             {"lstm_cell", OneStep({.cell = Cell::kLstm})},
                             {"rnn_relu", Layers({.activations = {Relu}})},
                             {"rnn_relu_cell", OneStep({.activations = {Relu}})},
                             {"rnn_tanh", Layers({})},
                             {"rnn_tanh_cell", OneStep({})},
                         });

}  // namespace
}  // namespace limber::torch_import
