#include "compiler/import/onnx/operators/ml_arguments.h"

#include "absl/strings/str_join.h"
#include "compiler/ir/strings.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/table.h"

namespace limber::onnx_import {
namespace {

Value AsList(std::string_view name, OnnxNode::Attribute attribute) {
  return std::visit(
      Overloaded{
          [](std::vector<int64_t>& numbers) { return List(std::move(numbers)); },
          [](std::vector<float>& numbers) { return List(std::move(numbers)); },
          [](std::vector<std::string>& texts) { return StringConstant({texts.size()}, texts); },
          [](Value tensor) {
            return Value::Constant(tensor.dtype(), {tensor.count()}, tensor.bytes(),
                                   tensor.owner());
          },
          [&](auto&) -> Value { Refuse("attribute '", name, "' has the wrong type"); }},
      attribute);
}

}  // namespace

Value FindOneList(OnnxNode& node, const std::vector<std::string>& names) {
  Value found;
  for (const std::string& name : names) {
    std::optional<OnnxNode::Attribute> attribute = node.TakeAttribute(name);
    const Value list = attribute ? AsList(name, *std::move(attribute)) : Value();
    if (!list || list.dim(0) == 0) continue;
    Expect(!found, "expected only one of the attributes ", absl::StrJoin(names, ", "));
    found = list;
  }
  return found;
}

Value GetOneList(OnnxNode& node, const std::vector<std::string>& names) {
  const Value list = FindOneList(node, names);
  if (!list) Refuse("attribute '", absl::StrJoin(names, "' or '"), "' is missing or empty");
  return list;
}

Value NumericInput(OnnxNode& node, size_t input) {
  const Value x = node.input(input);
  Expect(IsFloat(x.dtype()) || IsInteger(x.dtype()), "expected numbers, got ", x.type());
  return x;
}

Value InputRows(Builder& op, OnnxNode& node) {
  const Value x = NumericInput(node);
  Expect(x.rank() == 1 || x.rank() == 2, "expected [rows, features] or one row, got ", x.type());
  return x.rank() == 1 ? Unsqueeze(op, x, {0}) : x;
}

}  // namespace limber::onnx_import
