#include "compiler/ops/creation.h"

#include <algorithm>

#include "compiler/import/onnx/node.h"
#include "compiler/ir/strings.h"
#include "compiler/ops/elementwise.h"

namespace limber::onnx_import {
namespace {

Scalar ToScalar(int64_t number) { return Scalar::FromInteger(DType::kInt64, number); }
Scalar ToScalar(float number) { return Scalar::FromReal(DType::kFloat32, number); }
Scalar ToScalar(const std::string& text) { return StringScalar(text); }

// Adds the constant that the attribute `name` or its plural holds, if the node has either.
template <typename Element>
void FindElements(OnnxNode& node, std::string_view name, Values& found) {
  const DType dtype = ToScalar(Element{}).dtype;
  if (const auto element = node.Find<Element>(name)) {
    found.push_back(Value::Constant(dtype, {}, {ToScalar(*element)}));
  }
  if (const auto list = node.Find<std::vector<Element>>(absl::StrCat(name, "s"))) {
    std::vector<Scalar> elements;
    for (const Element& element : *list) elements.push_back(ToScalar(element));
    found.push_back(Value::Constant(dtype, {Dim(elements.size())}, elements));
  }
}

Outputs AdaptConstant(Builder& op, OnnxNode& node) {
  Values found;
  for (const std::string_view name : {"value", "sparse_value"}) {
    if (const std::optional<Value> tensor = node.Find<Value>(name)) found.push_back(*tensor);
  }
  FindElements<int64_t>(node, "value_int", found);
  FindElements<float>(node, "value_float", found);
  FindElements<std::string>(node, "value_string", found);
  Expect(found.size() == 1, "expected one value, got ", found.size());
  return found;
}

Outputs AdaptConstantOfShape(Builder& op, OnnxNode& node) {
  const std::optional<Value> value = node.Find<Value>("value");
  const Expr element = value ? SoleElement(op, *value, "value") : ToScalar(0.0F);
  return Full(op, element.dtype(), ValidShape(op, op.SizesOf(node.input(0))), element);
}

Outputs AdaptEyeLike(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  Expect(x.rank() == 2, "expected a tensor of rank 2, got ", x.type());
  return Eye(op, node.FindType("dtype").value_or(x.dtype()), x.dim(0), x.dim(1), node.Int("k", 0));
}

Outputs AdaptOneHot(Builder& op, OnnxNode& node) {
  const Dim depth = op.SizeOf(Cast(DType::kInt64, SoleElement(op, node.input(1), "depth")));
  const Value values = node.input(2);
  Expect(values.rank() == 1, "expected values of rank 1, got ", values.type());
  op.Require(Eq(values.dim(0), 2), "expected an off value and an on value, got ", values.shape());
  return OneHot(op, node.input(0), depth, node.Int("axis", -1), values[{0}], values[{1}],
                /*wrap_negative=*/node.opset() >= 11);
}

Outputs AdaptRange(Builder& op, OnnxNode& node) {
  const Expr start = SoleElement(op, node.input(0), "start");
  const Expr limit = SoleElement(op, node.input(1), "limit");
  return Arange(op, start, limit, SoleElement(op, node.input(2), "delta"));
}

Outputs AdaptShape(Builder& op, OnnxNode& node) {
  const Shape& shape = node.input(0).shape();
  auto boundary = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + shape.rank() : axis, 0, shape.rank());
  };
  const Shape sizes = shape.Pick(
      AxisRange(boundary(node.Int("start", 0)), boundary(node.Int("end", shape.rank()))));
  return FromSizes(op, sizes, {sizes.rank()});
}

Outputs AdaptSize(Builder& op, OnnxNode& node) {
  return FromSizes(op, {node.input(0).count()}, {});
}

Outputs AdaptTrilu(Builder& op, OnnxNode& node) {
  const Value k = node.optional_input(1);
  return Triangle(op, node.input(0), k ? op.SizeOf(SoleElement(op, k, "k")) : 0,
                  node.Flag("upper", true));
}

constexpr OnnxOperator kOperators[] = {
    {"Constant", 0, AdaptConstant}, {"ConstantOfShape", 1, AdaptConstantOfShape},
    {"EyeLike", 1, AdaptEyeLike},   {"OneHot", 3, AdaptOneHot},
    {"Range", 3, AdaptRange},       {"Shape", 1, AdaptShape},
    {"Size", 1, AdaptSize},         {"Trilu", 2, AdaptTrilu},
};

const OnnxFamily kFamily("Constants and sizes", kOperators);

}  // namespace
}  // namespace limber::onnx_import
