#include "compiler/import/onnx/node.h"
#include "compiler/import/onnx/operators/arguments.h"
#include "compiler/ops/determinant.h"
#include "compiler/ops/einsum.h"
#include "compiler/ops/matmul.h"

namespace limber::onnx_import {
namespace {

Outputs AdaptMatMul(Builder& op, OnnxNode& node) {
  return MatMul(op, node.input(0), node.input(1));
}

Outputs AdaptGemm(Builder& op, OnnxNode& node) {
  if (node.opset() < 7) node.Flag("broadcast");  // only permits what is now always done
  const Value a = GemmFactor(op, node, 0, "transA");
  const Value b = GemmFactor(op, node, 1, "transB");
  return MatMulAdd(op, a, b, node.optional_input(2), node.Float("alpha", 1), node.Float("beta", 1));
}

Outputs AdaptEinsum(Builder& op, OnnxNode& node) {
  Values inputs;
  for (size_t i = 0; i < node.inputs().size(); ++i) inputs.push_back(node.input(i));
  return Einsum(op, node.Get<std::string>("equation"), inputs);
}

Outputs AdaptDet(Builder& op, OnnxNode& node) { return Determinant(op, node.input(0)); }

constexpr OnnxOperator kOperators[] = {
    {"Det", 1, AdaptDet},
    {"Einsum", OnnxOperator::kAnyCount, AdaptEinsum},
    {"Gemm", 3, AdaptGemm},
    {"MatMul", 2, AdaptMatMul},
};

const OnnxFamily kFamily("Linear algebra", kOperators);

}  // namespace
}  // namespace limber::onnx_import
