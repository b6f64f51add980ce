#include <algorithm>

#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/routine_call.h"
#include "kernels/cpu/recurrent.h"

namespace limber {
namespace {

using primitive::Call;

constexpr int64_t kNull = 0;
constexpr int64_t kWorkspaceStates = 3;

bool IsZero(Value value) {
  if (value.is_constant()) {
    return std::ranges::all_of(value.bytes(), [](std::byte byte) { return byte == std::byte{0}; });
  }
  const Expr* element = ElementOf(value);
  if (element != nullptr && IsView(*element)) return IsZero(element->tensor());
  return element != nullptr && element->constant() == Scalar::FromInteger(value.dtype(), 0);
}

Call::Argument NullIfZero(Value value) {
  return IsZero(value) ? Call::Argument(Dim(kNull)) : Call::Argument(value);
}

Call::Argument NullIfFull(Value lengths, Dim steps) {
  const Expr* element = ElementOf(lengths);
  const bool is_full = element != nullptr && element->size() == steps;
  return is_full ? Call::Argument(Dim(kNull)) : Call::Argument(lengths);
}

// Each panel of units holds its share of every gate.
Value PackGates(Builder& op, Value weights, int64_t gates) {
  const Dim hidden = weights.dim(1);
  const Shape domain = {1, gates * hidden, hidden};
  const Index at = LoopIndex(domain);
  const Index row = Unflatten(at[1], {gates, hidden});
  return PackPanels(op, domain, weights[{row[0] * hidden + at[2], row[1]}]);
}

void Match(Block& block, NodePosition node) {
  const auto* composite = node->As<primitive::Composite>();
  if (composite == nullptr || (composite->name != "lstm" && composite->name != "gru")) return;
  if (node->result().dtype() != DType::kFloat32) return;
  const bool is_lstm = composite->name == "lstm";
  const Values& operands = node->operands;
  const Value inputs = operands[0];
  const Value weights = operands[1];
  const Shape& shape = node->result().shape();
  const Dim steps = shape[0];
  const Dim batch = shape[1];
  const Dim hidden = shape[2];

  Values results;
  for (Value result : node->results) results.emplace_back(result.type());
  const Value workspace(Type{DType::kFloat32, {kWorkspaceStates, batch, hidden}});
  const Call::Matrices outputs = {results[0], steps, Dim::Index(0, steps) * batch * hidden, hidden};
  const Call::Argument null = Dim(kNull);
  Values written = results;
  written.push_back(workspace);

  Builder op(block, node);
  AddCall(op, composite->name,
          {steps, batch, hidden, composite->attributes[0], composite->attributes[1],
           DenseMatrices(op, inputs.shape(), inputs[LoopIndex(inputs.shape())]), outputs,
           PackGates(op, weights, is_lstm ? 4 : 3), NullIfZero(operands[3]),
           NullIfFull(operands[2], steps), NullIfZero(operands[4]),
           is_lstm ? NullIfZero(operands[5]) : null, results[1], is_lstm ? results[2] : null,
           workspace},
          Flops(weights.shape().Then({steps, batch})), written);
  ReplaceNode(block, node, results);
}

}  // namespace

void MatchRecurrent(Graph& graph) { ForEachPosition(graph.body, Match); }

}  // namespace limber
