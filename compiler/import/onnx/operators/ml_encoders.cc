#include <numeric>

#include "compiler/import/onnx/operators/ml_arguments.h"
#include "compiler/ir/strings.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/table.h"

namespace limber::onnx_import {
namespace {

// What an unknown key gives.
Scalar DefaultOf(OnnxNode& node, DType dtype) {
  const std::string text = node.Find<std::string>("default_string").value_or("_Unused");
  const int64_t integer = node.Int("default_int64", -1);
  const float real = node.Float("default_float", -0.0F);
  if (const Value tensor = FindOneList(node, {"default_tensor"})) {
    Expect(tensor.dtype() == dtype && tensor.count() == 1,
           "attribute 'default_tensor': expected one element of type ", dtype, ", got ",
           tensor.type());
    return Scalar::Read(dtype, tensor.bytes().data());
  }
  if (dtype == DType::kString) return StringScalar(text);
  return IsFloat(dtype) ? Scalar::FromReal(dtype, real) : Scalar::FromInteger(dtype, integer);
}

// From strings to their integers, or back.
Value MapEitherWay(Builder& op, OnnxNode& node, Value strings, Value integers) {
  const Value x = node.input(0);
  const bool encodes = x.dtype() == DType::kString;
  const Value values = encodes ? integers : strings;
  return LookUp(op, x, encodes ? strings : integers, values, DefaultOf(node, values.dtype()),
                Duplicate::kLast);
}

Outputs AdaptCategoryMapper(Builder& op, OnnxNode& node) {
  return MapEitherWay(op, node, GetOneList(node, {"cats_strings"}),
                      GetOneList(node, {"cats_int64s"}));
}

Outputs AdaptLabelEncoder(Builder& op, OnnxNode& node) {
  // Its first version numbers a list of classes.
  if (const Value classes = FindOneList(node, {"classes_strings"})) {
    std::vector<int64_t> numbers(classes.dim(0).constant_term());
    std::iota(numbers.begin(), numbers.end(), 0);
    return MapEitherWay(op, node, classes, List(std::move(numbers)));
  }
  auto list = [&](const std::string& prefix) {
    return GetOneList(
        node, {prefix + "_int64s", prefix + "_floats", prefix + "_strings", prefix + "_tensor"});
  };
  const Value keys = list("keys");
  const Value values = list("values");
  return LookUp(op, node.input(0), keys, values, DefaultOf(node, values.dtype()),
                Duplicate::kFirst);
}

Outputs AdaptOneHotEncoder(Builder& op, OnnxNode& node) {
  const Value categories = GetOneList(node, {"cats_int64s", "cats_strings"});
  const Dim count = categories.dim(0);
  Value x = node.input(0);
  if (x.dtype() != DType::kString) {
    // A float loses its fraction, and a NaN is no category.
    auto whole = [](Expr e) {
      const Expr integer = Cast(DType::kInt64, e);
      return IsFloat(e.dtype()) ? Select(IsNan(e), Lowest(DType::kInt64), integer) : integer;
    };
    x = Map(op, x, whole, DType::kInt64);
  }
  Value positions = PositionsAmong(op, x, categories, Duplicate::kLast);
  if (!node.Flag("zeros", true)) {
    positions = Map(op, positions, [&](Expr position) {
      return If(position < Expr(count), position,
                op.Fault(DType::kInt64, "the input holds an unknown category"));
    });
  }
  return OneHot(op, positions, count, -1, Cast(DType::kFloat32, 0), Cast(DType::kFloat32, 1),
                /*wrap_negative=*/false);
}

constexpr OnnxOperator kOperators[] = {
    {"CategoryMapper", 1, AdaptCategoryMapper},
    {"LabelEncoder", 1, AdaptLabelEncoder},
    {"OneHotEncoder", 1, AdaptOneHotEncoder},
};

const OnnxFamily kFamily("Encoders", kOperators, kMlDomain);

}  // namespace
}  // namespace limber::onnx_import
