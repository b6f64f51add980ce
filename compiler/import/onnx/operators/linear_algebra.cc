#include "compiler/import/onnx/node.h"
#include "compiler/ops/determinant.h"
#include "compiler/ops/einsum.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"

namespace limber::onnx_import {
namespace {

Outputs AdaptMatMul(Builder& op, OnnxNode& node) {
  return MatMul(op, node.input(0), node.input(1));
}

Outputs AdaptGemm(Builder& op, OnnxNode& node) {
  auto factor = [&](int input, std::string_view transposed) {
    const Value x = node.input(input);
    Expect(x.rank() == 2, "expected a matrix for input ", input, ", got ", x.type());
    return node.Flag(transposed) ? Transpose(op, x, {1, 0}) : x;
  };
  if (node.opset() < 7) node.Flag("broadcast");  // only permits what is now always done
  const Value a = factor(0, "transA");
  const Value b = factor(1, "transB");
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
