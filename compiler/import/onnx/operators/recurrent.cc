#include "compiler/ops/recurrent.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "compiler/import/onnx/operators/inner_node.h"
#include "compiler/import/onnx/operators/quantized_inputs.h"
#include "compiler/ops/activation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduce.h"

namespace limber::onnx_import {
namespace {

struct NamedActivation {
  std::string_view name;
  // The defaults of the parameters that it takes.
  std::optional<double> alpha;
  std::optional<double> beta;
  Expr (*apply)(Expr x, double alpha, double beta);
};

constexpr NamedActivation kActivations[] = {
    {"Affine", 1, 0, Affine},
    {"Elu", 1, {}, [](Expr x, double alpha, double) { return Elu(x, alpha); }},
    {"HardSigmoid", 0.2, 0.5, HardSigmoid},
    {"LeakyRelu", 0.01, {}, [](Expr x, double alpha, double) { return LeakyRelu(x, alpha); }},
    {"Relu", {}, {}, [](Expr x, double, double) { return Relu(x); }},
    {"ScaledTanh", 1, 1, ScaledTanh},
    {"Sigmoid", {}, {}, [](Expr x, double, double) { return Sigmoid(x); }},
    {"Softplus", {}, {}, [](Expr x, double, double) { return Softplus(x); }},
    {"Softsign", {}, {}, [](Expr x, double, double) { return Softsign(x); }},
    {"Tanh", {}, {}, [](Expr x, double, double) { return Tanh(x); }},
    {"ThresholdedRelu",
     1,
     {},
     [](Expr x, double alpha, double) { return ThresholdedRelu(x, alpha); }},
};

using Activations = decltype(RecurrentOptions::activations);

// For each direction. They are empty where they are the usual ones.
std::vector<Activations> ActivationAttributes(OnnxNode& node, Cell cell, int directions) {
  std::vector<std::string_view> usual = {"Sigmoid", "Tanh", "Tanh"};
  if (cell == Cell::kGru) usual = {"Sigmoid", "Tanh"};
  if (cell == Cell::kPlain) usual = {"Tanh"};
  const auto names = node.Find<std::vector<std::string>>("activations");
  auto alphas = node.Find<std::vector<float>>("activation_alpha").value_or(std::vector<float>());
  auto betas = node.Find<std::vector<float>>("activation_beta").value_or(std::vector<float>());
  std::vector<Activations> all(directions);
  if (!names) return all;
  Expect(names->size() >= usual.size() * directions, "expected ", usual.size() * directions,
         " activations, got ", names->size());

  // Only an activation that takes a parameter uses one up.
  auto take = [](std::vector<float>& given, std::optional<double> otherwise) {
    if (!otherwise || given.empty()) return otherwise.value_or(0);
    const double parameter = given.front();
    given.erase(given.begin());
    return parameter;
  };
  auto name = names->begin();
  for (Activations& activations : all) {
    bool is_usual = true;
    for (std::string_view usual_name : usual) {
      const auto* found = std::ranges::find_if(kActivations, [&](const NamedActivation& known) {
        return absl::EqualsIgnoreCase(known.name, *name);
      });
      Expect(found != std::end(kActivations), "unknown activation '", *name, "'");
      activations.emplace_back(
          [found, alpha = take(alphas, found->alpha), beta = take(betas, found->beta)](Expr x) {
            return found->apply(x, alpha, beta);
          });
      is_usual = is_usual && found->name == usual_name;
      ++name;
    }
    if (is_usual) activations.clear();
  }
  return all;
}

// One direction's part of an input that may be left out.
Value PartOf(Builder& op, Value input, int axis, int direction, int directions) {
  if (!input) return input;
  op.Require(Eq(input.dim(axis), directions), "expected ", directions, " directions on axis ", axis,
             ", got ", input.shape());
  return Squeeze(op, Narrow(op, input, axis, direction, 1), {axis});
}

RecurrentWeights WeightsOf(Builder& op, OnnxNode& node, Cell cell, int direction, int directions) {
  auto part = [&](Value input) { return PartOf(op, input, 0, direction, directions); };
  RecurrentWeights weights = {.input = part(node.input(1)),
                              .hidden = part(node.input(2)),
                              .peepholes = part(node.optional_input(7))};
  const Dim size = weights.hidden.dim(-1);
  if (const std::optional<int64_t> declared = node.Find<int64_t>("hidden_size")) {
    op.Require(Eq(size, *declared), "expected recurrent weights for a hidden size of ", *declared,
               ", got ", node.input(2).shape());
  }
  if (const Value biases = part(node.optional_input(3))) {
    const Dim width = GateCount(cell) * size;
    RequireShape(op, "biases", biases, {2 * width});
    weights.input_bias = Narrow(op, biases, 0, 0, width);
    weights.hidden_bias = Narrow(op, biases, 0, width, width);
  }
  return weights;
}

// ONNX Runtime gives a sequence of length 0 a last state of zeros, and not its initial one.
Value ZeroIfEmpty(Builder& op, Value state, Value lengths) {
  if (!lengths) return state;
  return op.Generate(state.dtype(), state.shape(),
                     [&](const Index& at) { return Select(lengths[{at[0]}] > 0, state[at], 0); });
}

template <Cell kCell, bool kQuantizesState = false>
Outputs AdaptRecurrent(Builder& op, OnnxNode& node) {
  enum class Direction : uint8_t { kForward, kReverse, kBoth };
  const auto way = node.Choice<Direction>("direction", {"forward", "reverse", "bidirectional"});
  const int directions = way == Direction::kBoth ? 2 : 1;
  const bool batch_first = node.Flag("layout");
  const int state_axis = batch_first ? 1 : 0;
  if (node.opset() < 7) node.Flag("output_sequence");  // It only says that output 0 is used.
  const std::vector<Activations> activations = ActivationAttributes(node, kCell, directions);
  RecurrentOptions options = {
      .cell = kCell,
      .clip = node.Find<float>("clip"),
      .couple_input_forget = kCell == Cell::kLstm && node.Flag("input_forget"),
      .linear_before_reset = kCell == Cell::kGru && node.Flag("linear_before_reset"),
      .quantizes_state = kQuantizesState};
  const Value x = batch_first ? MoveAxis(op, node.input(0), 0, 1) : node.input(0);

  Values outputs;
  Values hidden;
  Values cells;
  for (int direction = 0; direction < directions; ++direction) {
    options.reverse = way == Direction::kReverse || direction == 1;
    options.activations = activations[direction];
    auto initial = [&](int i) {
      return PartOf(op, node.optional_input(i), state_axis, direction, directions);
    };
    const RecurrentResult result = Recur(op, x, WeightsOf(op, node, kCell, direction, directions),
                                         node.optional_input(4), {initial(5), initial(6)}, options);
    auto last = [&](Value state) {
      return Unsqueeze(op, ZeroIfEmpty(op, state, node.optional_input(4)), {state_axis});
    };
    outputs.push_back(Unsqueeze(op, result.outputs, {1}));
    hidden.push_back(last(result.last.hidden));
    if (result.last.cell) cells.push_back(last(result.last.cell));
  }
  const Value y = Concat(op, outputs, 1);
  Outputs results = {batch_first ? MoveAxis(op, y, 2, 0) : y, Concat(op, hidden, state_axis)};
  if (!cells.empty()) results.push_back(Concat(op, cells, state_axis));
  return results;
}

// `x`, [steps, batch, features], with zeros for the steps that no sequence reaches.
Value UpToLongest(Builder& op, Value x, Value lengths) {
  if (!lengths) return x;
  Expect(x.rank() == 3 && lengths.rank() == 1,
         "expected [steps, batch, features] and a list of lengths, got ", x.type(), " and ",
         lengths.type());
  const Value longest = ReduceAxes(op, lengths, {0}, Op::kMaximum);
  return op.Generate(x.dtype(), x.shape(), [&](const Index& at) {
    return Select(at[0] < Cast(DType::kInt64, longest[{0}]), x[at], 0);
  });
}

// The weights are [directions, depth, gates], with a scale for each direction or each gate's unit.
Outputs AdaptDynamicQuantizeLstm(Builder& op, OnnxNode& node) {
  auto weights = [&](size_t input, size_t scale) {
    const Value levels = node.input(input);
    Expect(levels.rank() == 3, "expected weights of rank 3, got ", levels.type());
    auto spread = [&](Value given) {
      return Unsqueeze(op, given, given.rank() == 2 ? Axes{2} : Axes{-2, -1});
    };
    return DequantizeBytes(op, MoveAxis(op, levels, 1, 2),
                           {spread(node.input(scale)), spread(node.input(scale + 1))});
  };
  const Value x = RoundedToBytes(op, UpToLongest(op, node.input(0), node.optional_input(4)));
  Values inputs = {x, weights(1, /*scale=*/8), weights(2, /*scale=*/10)};
  for (size_t i = 3; i < 8; ++i) inputs.push_back(node.optional_input(i));
  InnerNode lstm(node, inputs);
  return AdaptRecurrent<Cell::kLstm, /*kQuantizesState=*/true>(op, lstm);
}

constexpr OnnxOperator kOperators[] = {
    {"GRU", 6, AdaptRecurrent<Cell::kGru>},
    {"LSTM", 8, AdaptRecurrent<Cell::kLstm>},
    {"RNN", 6, AdaptRecurrent<Cell::kPlain>},
};

const OnnxFamily kFamily("Recurrent layers", kOperators);

constexpr OnnxOperator kMicrosoftOperators[] = {
    {"DynamicQuantizeLSTM", 12, AdaptDynamicQuantizeLstm},
};

const OnnxFamily kMicrosoftFamily("Quantisation", kMicrosoftOperators, kMicrosoftDomain);

}  // namespace
}  // namespace limber::onnx_import
