// Operators that ONNX Runtime had before ONNX did, or in another form. Converters write them.

#include "compiler/import/onnx/operators/arguments.h"
#include "compiler/import/onnx/operators/inner_node.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/linear_systems.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/selection.h"

namespace limber::onnx_import {
namespace {

Value AsList(Builder& op, Value x) { return Reshape(op, x, {x.count()}); }

Outputs AdaptConvTranspose(Builder& op, OnnxNode& node) {
  Value y = InnerNode(node, {node.input(0), node.input(1), node.optional_input(3)})
                .Apply(op, "ConvTranspose");
  const bool is_explicit = node.Find<std::string>("auto_pad").value_or("NOTSET") == "NOTSET";
  if (!node.optional_input(2) || !is_explicit) return y;
  const int rank = y.rank() - 2;
  RequireShape(op, "pads", node.input(2), {2 * rank});
  const Shape pads = SizesOfLength(op, node.input(2), 2 * rank);
  for (int i = 0; i < rank; ++i) {
    const Dim size = y.dim(2 + i);
    const Dim before = pads[i];
    const Dim after = pads[rank + i];
    op.Require(before >= 0 && after >= 0 && before <= size && after <= size - before,
               "expected pads that fit in the ", size, " pixels of axis ", 2 + i, ", got ", before,
               " and ", after);
    y = Narrow(op, y, 2 + i, before, size - before - after);
  }
  return y;
}

Outputs AdaptExpandDims(Builder& op, OnnxNode& node) {
  const Expr axis = SoleElement(op, node.input(1), "axis");
  return InnerNode(node, {node.input(0), Full(op, DType::kInt64, {1}, axis)})
      .Apply(op, "Unsqueeze");
}

Outputs AdaptInverse(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const LuFactors factors = FactorizeLu(op, x);
  return Convert(op, SolveLu(op, factors, IdentityFor(op, x)), x.dtype());
}

Outputs AdaptMatMulInteger16(Builder& op, OnnxNode& node) {
  const Value a = node.input(0);
  const Value b = node.input(1);
  for (Value factor : {a, b}) {
    Expect(factor.dtype() == DType::kInt16 || factor.dtype() == DType::kUInt16,
           "expected 16-bit integers, got ", factor.type());
  }
  const bool is_unsigned = a.dtype() == DType::kUInt16 && b.dtype() == DType::kUInt16;
  const DType dtype = is_unsigned ? DType::kUInt32 : DType::kInt32;
  const Value left = Convert(op, a, dtype);
  return MatMul(op, left, Convert(op, b, dtype));
}

// The pads may be a matrix of one row.
Outputs AdaptPad(Builder& op, OnnxNode& node) {
  return InnerNode(node, {node.input(0), AsList(op, node.input(1)), node.optional_input(2)})
      .Apply(op, "Pad");
}

Outputs AdaptRange(Builder& op, OnnxNode& node) {
  const Value start = node.input(0);
  const Value delta = node.optional_input(2) ? node.input(2) : Full(op, start.dtype(), {}, 1);
  return InnerNode(node, {start, node.input(1), delta}).Apply(op, "Range");
}

Outputs AdaptUnique(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  Expect(x.rank() == 1, "expected a list, got ", x.type());
  const Distinct distinct = Unique(op, x, 0, {.sorted = false, .merges_nans = false});
  return {distinct.values, distinct.inverse, distinct.counts};
}

constexpr OnnxOperator kOperators[] = {
    {"ConvTransposeWithDynamicPads", 4, AdaptConvTranspose},
    {"ExpandDims", 2, AdaptExpandDims},
    {"GatherND", 2, AdaptAs<"GatherND">},
    {"GridSample", 2, AdaptAs<"GridSample">},
    {"Inverse", 1, AdaptInverse},
    {"MatMulInteger16", 2, AdaptMatMulInteger16},
    {"Pad", 3, AdaptPad},
    {"Range", 3, AdaptRange},
    {"Trilu", 2, AdaptAs<"Trilu">},
    {"Unique", 1, AdaptUnique},
};

const OnnxFamily kFamily("General", kOperators, kMicrosoftDomain);

}  // namespace
}  // namespace limber::onnx_import
