#include "compiler/ops/recurrent.h"

#include <string_view>

#include "compiler/ops/activation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/quantization.h"

namespace limber {
namespace {

// `rows`, [..., depth], times the transpose of `weights`, [columns, depth].
Value Project(Builder& op, Value rows, Value weights) {
  return op.Generate(
      ComputeType(rows.dtype()), rows.shape().With(-1, weights.dim(0)), [&](const Index& at) {
        return Reduce(Op::kAdd, weights.dim(1),
                      [&](Expr k) { return rows[at.With(-1, k)] * weights[{at[-1], k}]; });
      });
}

// What every step reads. A state is the hidden one and then, for an LSTM, the cell.
struct Recurrence {
  const RecurrentOptions& options;
  Value inputs;  // [steps, batch, gates * hidden]
  Value weights;
  Value lengths;
  Value reset_bias;
  Value peepholes;
  Value projection;

  Dim hidden_size() const { return projection ? projection.dim(1) : weights.dim(1); }

  Expr Activate(size_t which, Expr x) const {
    if (!options.activations.empty()) return options.activations[which](x);
    return which == 0 && options.cell != Cell::kPlain ? Sigmoid(x) : Tanh(x);
  }
  Expr Gate(size_t activation, Expr x) const {
    return Activate(activation, options.clip ? Clamp(x, -*options.clip, *options.clip) : x);
  }
  // The index of one gate among all of them, for index `at` of the state.
  Index OfGate(int gate, const Index& at) const { return {at[0], gate * hidden_size() + at[1]}; }
  Expr Input(Dim step, int gate, const Index& at) const {
    return inputs[OfGate(gate, at).Inserting(0, step)];
  }
};

Values PlainStep(Builder& op, const Recurrence& layer, Dim step, Value hidden) {
  const Value product = Project(op, hidden, layer.weights);
  return {op.Generate(hidden.dtype(), hidden.shape(), [&](const Index& at) {
    return layer.Gate(0, layer.Input(step, 0, at) + product[at]);
  })};
}

Values GruStep(Builder& op, const Recurrence& layer, Dim step, Value hidden) {
  enum : uint8_t { kUpdate, kReset, kCandidate };
  const Dim size = layer.hidden_size();
  const bool linear = layer.options.linear_before_reset;
  auto per_unit = [&](Builder::Element element) {
    return op.Generate(hidden.dtype(), hidden.shape(), element);
  };
  const Value product = Project(op, hidden, Narrow(op, layer.weights, 0, 0, 2 * size));
  auto gate = [&](int which, const Index& at) {
    return layer.Gate(0, layer.Input(step, which, at) + product[layer.OfGate(which, at)]);
  };
  const Value recalled = Project(op, linear ? hidden : per_unit([&](const Index& at) {
                                   return gate(kReset, at) * hidden[at];
                                 }),
                                 Narrow(op, layer.weights, 0, 2 * size, size));
  return {per_unit([&](const Index& at) {
    const Expr memory =
        linear ? gate(kReset, at) * (recalled[at] + layer.reset_bias[{at[1]}]) : recalled[at];
    const Expr candidate = layer.Gate(1, layer.Input(step, kCandidate, at) + memory);
    return (1 - gate(kUpdate, at)) * candidate + gate(kUpdate, at) * hidden[at];
  })};
}

Values LstmStep(Builder& op, const Recurrence& layer, Dim step, Value hidden, Value cell) {
  enum : uint8_t { kInput, kOutput, kForget, kCandidate };
  const Value recalled = layer.options.quantizes_state ? RoundedToBytes(op, hidden) : hidden;
  const Value product = Project(op, recalled, layer.weights);
  auto sum = [&](int which, const Index& at) {
    return layer.Input(step, which, at) + product[layer.OfGate(which, at)];
  };
  auto gate = [&](int which, Value seen, const Index& at) {
    if (!layer.peepholes) return layer.Gate(0, sum(which, at));
    return layer.Gate(0, sum(which, at) + layer.peepholes[{layer.OfGate(which, at)[1]}] * seen[at]);
  };
  const Value next_cell = op.Generate(cell.dtype(), cell.shape(), [&](const Index& at) {
    const Expr input = gate(kInput, cell, at);
    const Expr forget = layer.options.couple_input_forget ? 1 - input : gate(kForget, cell, at);
    return forget * cell[at] + input * layer.Gate(1, sum(kCandidate, at));
  });
  const Value next_hidden = op.Generate(cell.dtype(), cell.shape(), [&](const Index& at) {
    return gate(kOutput, next_cell, at) * layer.Activate(2, next_cell[at]);
  });
  return {layer.projection ? Project(op, next_hidden, layer.projection) : next_hidden, next_cell};
}

Values Step(Builder& op, const Recurrence& layer, Dim step, const Values& state) {
  if (layer.options.cell == Cell::kPlain) return PlainStep(op, layer, step, state[0]);
  if (layer.options.cell == Cell::kGru) return GruStep(op, layer, step, state[0]);
  return LstmStep(op, layer, step, state[0], state[1]);
}

// The outputs, then the last state.
Values RunSteps(Builder& op, const Recurrence& layer, Values carried) {
  const Dim steps = layer.inputs.dim(0);
  const DType dtype = layer.inputs.dtype();
  const Shape shape = carried[0].shape();
  carried.insert(carried.begin(), Full(op, dtype, shape.Inserting(0, steps), 0));
  return op.Loop(steps, carried, [&](Dim trip, const Values& before) -> Builder::LoopStep {
    const Dim step = layer.options.reverse ? steps - 1 - trip : trip;
    auto is_running = [&](const Index& at) { return Expr(step) < layer.lengths[{at[0]}]; };
    const Values state(before.begin() + 1, before.end());
    const Values next = Step(op, layer, step, state);
    Values after = {op.Update(before[0], shape, [&](const Index& at, Value) -> Builder::Store {
      return {at.Inserting(0, step), Select(is_running(at), next[0][at], 0)};
    })};
    for (size_t i = 0; i < state.size(); ++i) {
      after.push_back(op.Generate(dtype, state[i].shape(), [&](const Index& at) {
        return Select(is_running(at), next[i][at], state[i][at]);
      }));
    }
    return {after};
  });
}

Value CheckedLengths(Builder& op, Value lengths, Dim steps, Dim batch) {
  if (!lengths) return Full(op, DType::kInt64, {batch}, steps);
  Expect(IsInteger(lengths.dtype()), "expected integer sequence lengths, got ", lengths.type());
  RequireShape(op, "sequence lengths", lengths, {batch});
  return op.Generate(DType::kInt64, {batch}, [&](const Index& at) {
    const Expr length = Cast(DType::kInt64, lengths[at]);
    return If(
        length >= 0 && length <= steps, length,
        op.Fault(DType::kInt64, "expected sequence lengths from 0 to ", steps, ", got ", length));
  });
}

}  // namespace

int GateCount(Cell cell) {
  if (cell == Cell::kPlain) return 1;
  return cell == Cell::kGru ? 3 : 4;
}

RecurrentResult Recur(Builder& op, Value x, const RecurrentWeights& weights, Value lengths,
                      const RecurrentState& initial, const RecurrentOptions& options) {
  Expect(x.rank() == 3 && IsFloat(x.dtype()),
         "expected floating-point [steps, batch, features], got ", x.type());
  const DType real = ComputeType(x.dtype());
  const Dim output_size = weights.hidden.dim(-1);
  const Dim size = weights.projection ? weights.projection.dim(-1) : output_size;
  const Dim width = GateCount(options.cell) * size;
  auto operand = [&](std::string_view name, Value value, const Shape& shape) {
    if (!value) return Full(op, real, shape, 0);
    ExpectSameType(x, value);
    RequireShape(op, name, value, shape);
    return Convert(op, value, real);
  };
  // With the very sizes that every step gives it.
  auto initial_state = [&](std::string_view name, Value value, Dim units) {
    const Shape state_shape = {x.dim(1), units};
    const Value state = operand(name, value, state_shape);
    return op.Generate(real, state_shape, [&](const Index& at) { return state[at]; });
  };

  const Value hidden_bias = operand("a recurrent bias", weights.hidden_bias, {width});
  const Value input_bias = operand("an input bias", weights.input_bias, {width});
  const Dim scaled_from = options.linear_before_reset ? width - size : width;
  const Value bias = op.Generate(real, {width}, [&](const Index& at) {
    return input_bias[at] + Select(at[0] < scaled_from, hidden_bias[at], 0);
  });
  const Value product = Project(op, x, operand("input weights", weights.input, {width, x.dim(2)}));
  const Recurrence layer = {
      .options = options,
      .inputs = op.Generate(real, product.shape(),
                            [&](const Index& at) { return product[at] + bias[{at[-1]}]; }),
      .weights = operand("recurrent weights", weights.hidden, {width, output_size}),
      .lengths = CheckedLengths(op, lengths, x.dim(0), x.dim(1)),
      .reset_bias = options.linear_before_reset ? Narrow(op, hidden_bias, 0, scaled_from, size)
                                                : Full(op, real, {size}, 0),
      .peepholes =
          weights.peepholes ? operand("peepholes", weights.peepholes, {3 * size}) : Value(),
      .projection = weights.projection
                        ? operand("a projection", weights.projection, {output_size, size})
                        : Value(),
  };
  const bool is_lstm = options.cell == Cell::kLstm;
  Values state = {initial_state("an initial hidden state", initial.hidden, output_size)};
  if (is_lstm) state.push_back(initial_state("an initial cell state", initial.cell, size));

  auto run = [&] { return RunSteps(op, layer, state); };
  const bool is_usual = options.cell != Cell::kPlain && options.activations.empty() &&
                        !options.clip && !options.couple_input_forget && !layer.peepholes &&
                        !layer.projection && !options.quantizes_state;
  const RecurrentCell gru =
      options.linear_before_reset ? RecurrentCell::kGruLinearBeforeReset : RecurrentCell::kGru;
  const composite::Recurrent usual = {.cell = is_lstm ? RecurrentCell::kLstm : gru,
                                      .reverse = options.reverse,
                                      .inputs = layer.inputs,
                                      .weights = {layer.weights},
                                      .lengths = layer.lengths,
                                      .reset_bias = layer.reset_bias,
                                      .first_hidden = state[0],
                                      .first_cell = is_lstm ? state[1] : Value()};
  Values results = is_usual ? op.Composite(usual, run) : run();
  for (Value& result : results) result = Convert(op, result, x.dtype());
  return {results[0], {results[1], is_lstm ? results[2] : Value()}};
}

}  // namespace limber
