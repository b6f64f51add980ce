#include "compiler/import/onnx/node.h"
#include "compiler/ops/activation.h"
#include "compiler/ops/elementwise.h"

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

constexpr OnnxOperator kOperators[] = {
    {"BiasGelu", 2, AdaptBiasGelu},
    {"FastGelu", 2, AdaptFastGelu},
    {"Gelu", 1, AdaptGelu},
    {"QuickGelu", 1, AdaptQuickGelu},
};

const OnnxFamily kFamily("Activations", kOperators, kMicrosoftDomain);

}  // namespace
}  // namespace limber::onnx_import
