#include "compiler/import/onnx/node.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"

namespace limber::onnx_import {
namespace {

Outputs AdaptMatMul(Builder& op, OnnxNode& node) {
  return MatMul(op, node.input(0), node.input(1));
}

constexpr OnnxOperator kOperators[] = {
    {"MatMul", 2, AdaptMatMul},
};

const OnnxFamily kFamily("Linear algebra", kOperators);

}  // namespace
}  // namespace limber::onnx_import
