#include "compiler/import/onnx/node.h"
#include "compiler/import/onnx/operators/sum_onto.h"
#include "compiler/ops/activation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduce.h"
#include "compiler/ops/slicing.h"

namespace limber::onnx_import {
namespace {

Value Activate(Builder& op, Value x, Value bias, absl::FunctionRef<Expr(Expr)> function) {
  ExpectFloat(x);
  if (!bias) return Map(op, x, function);
  ExpectSameType(x, bias);
  Expect(x.rank() > 0, "expected a rank of 1 or more, got ", x.type());
  RequireShape(op, "a bias", bias, {x.dim(-1)});
  return op.Generate(x.dtype(), x.shape(),
                     [&](const Index& at) { return function(x[at] + bias[{at[-1]}]); });
}

Outputs AdaptGelu(Builder& op, OnnxNode& node) { return Activate(op, node.input(0), {}, Gelu); }

Outputs AdaptBiasGelu(Builder& op, OnnxNode& node) {
  return Activate(op, node.input(0), node.input(1), Gelu);
}

Outputs AdaptFastGelu(Builder& op, OnnxNode& node) {
  return Activate(op, node.input(0), node.optional_input(1), TanhGelu);
}

Outputs AdaptQuickGelu(Builder& op, OnnxNode& node) {
  const float sharpness = node.Float("alpha", 1.702F);
  return Activate(op, node.input(0), {}, [&](Expr x) { return Swish(x, sharpness); });
}

Outputs AdaptBiasAdd(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const Value skip = InShape(op, "a skip", node.input(2), x.shape());
  return Convert(op, SumOnto(op, x, {node.input(1), skip}), x.dtype());
}

Outputs AdaptBiasSplitGelu(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const Values halves = Split(op, SumOnto(op, x, {node.input(1)}), -1, Shape(2, x.dim(-1) / 2));
  return Map(
      op, halves[0], halves[1], [](Expr value, Expr gate) { return value * Gelu(gate); },
      x.dtype());
}

// The axes from `axis` on are one row. A row of the bias serves either consecutive rows, or rows at
// equal intervals.
Outputs AdaptBiasSoftmax(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const Value bias = node.input(1);
  ExpectFloat(x);
  ExpectSameType(x, bias);
  const int axis = NormalizeAxis(node.Int("axis", 1), x.rank());
  const Shape row = x.shape().From(axis);
  Expect(bias.rank() >= row.rank(), "expected a bias with rows of ", row, ", got ", bias.type());
  const Shape bias_axes = bias.shape().Before(-row.rank());
  const Dim rows = Product(x.shape().Before(axis));
  const Dim bias_rows = Product(bias_axes);
  const Dim period = Max(bias_rows, 1);
  op.Require(Eq(rows, rows / period * bias_rows), "cannot spread a bias of ", bias.shape(),
             " over ", x.shape());
  const Value scores = Reshape(op, x, {rows, Product(row)});
  const Value biases =
      Reshape(op, InShape(op, "a bias", bias, bias_axes.Then(row)), {bias_rows, Product(row)});
  const bool is_inner = node.Get<int64_t>("is_inner_broadcast") != 0;
  const Value sums = op.Generate(x.dtype(), scores.shape(), [&](const Index& at) {
    return scores[at] +
           biases[at.With(0, is_inner ? at[0] / Max(rows / period, 1) : at[0] % period)];
  });
  return Reshape(op, Softmax(op, sums, 1), x.shape());
}

constexpr OnnxOperator kOperators[] = {
    {"BiasAdd", 3, AdaptBiasAdd},         {"BiasGelu", 2, AdaptBiasGelu},
    {"BiasSoftmax", 2, AdaptBiasSoftmax}, {"BiasSplitGelu", 2, AdaptBiasSplitGelu},
    {"FastGelu", 2, AdaptFastGelu},       {"Gelu", 1, AdaptGelu},
    {"QuickGelu", 1, AdaptQuickGelu},
};

const OnnxFamily kFamily("Activations", kOperators, kMicrosoftDomain);

}  // namespace
}  // namespace limber::onnx_import
