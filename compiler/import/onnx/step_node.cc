#include "compiler/import/onnx/step_node.h"

#include <algorithm>
#include <string>

#include "compiler/import/onnx/limits.h"
#include "compiler/import/onnx/signature.h"
#include "compiler/import/onnx/unsupported.h"

namespace limber::onnx_import {

StepNode::StepNode(Walker& walker, const Step& step, const Values& inputs)
    : walker_(walker), step_(step), inputs_(inputs) {}

Values StepNode::Adapt(Builder& op) {
  const OnnxOperator* row = OperatorOf(step_);
  if (row == nullptr) throw UnsupportedOperator();
  Insist(opset() > 0 || !IsDefaultDomain(step_.node->domain()),
         "the model imports no opset of the default domain");
  for (size_t i = row->max_inputs; i < inputs_.size(); ++i) {
    Insist(!inputs_[i], "expected at most ", row->max_inputs, " inputs, got ", inputs_.size());
  }
  Values outputs = row->adapt(op, *this);
  for (const Step::Attribute& attribute : step_.attributes) ExpectTaken(attribute.name);
  for (const Subgraph& subgraph : step_.subgraphs) ExpectTaken(subgraph.attribute);
  return outputs;
}

void StepNode::ExpectTaken(std::string_view attribute) const {
  // The first is an old hint about memory, and ONNX leaves the second kind to its tools.
  const bool means_nothing = attribute == "consumed_inputs" || attribute.starts_with("__");
  Insist(means_nothing || std::ranges::count(taken_, attribute) != 0, "attribute '", attribute,
         "' is not supported",
         IsDefaultDomain(step_.node->domain()) ? absl::StrCat(" at opset ", opset()) : "");
}

OnnxBody StepNode::TakeBody() {
  const auto body = std::ranges::find(step_.subgraphs, "body", &Subgraph::attribute);
  Insist(body != step_.subgraphs.end(), "attribute 'body' is missing");
  taken_.push_back(body->attribute);
  std::vector<std::optional<int>> ranks;
  for (const onnx::ValueInfoProto* input : body->declared_inputs) {
    const onnx::TypeProto::Tensor& tensor = input->type().tensor_type();
    ranks.push_back(tensor.has_shape() ? std::optional(tensor.shape().dim_size()) : std::nullopt);
  }
  return {std::move(ranks), body->outputs.size(),
          [this, body](const Values& inputs) { return walker_.Import(*body, inputs); }};
}

std::optional<OnnxNode::Attribute> StepNode::TakeAttribute(std::string_view name) {
  const auto found = std::ranges::find(step_.attributes, name, &Step::Attribute::name);
  if (found == step_.attributes.end()) return std::nullopt;
  taken_.push_back(found->name);
  const onnx::AttributeProto& value = *found->value;
  auto list = [](const auto& items) { return std::vector(items.begin(), items.end()); };
  switch (value.type()) {
    case onnx::AttributeProto::INT: return value.i();
    case onnx::AttributeProto::FLOAT: return value.f();
    case onnx::AttributeProto::STRING: return value.s();
    case onnx::AttributeProto::TENSOR: return walker_.tensors().Read(value.t());
    case onnx::AttributeProto::SPARSE_TENSOR: return walker_.tensors().Read(value.sparse_tensor());
    case onnx::AttributeProto::INTS: return list(value.ints());
    case onnx::AttributeProto::FLOATS: return list(value.floats());
    case onnx::AttributeProto::STRINGS: return list(value.strings());
    case onnx::AttributeProto::TYPE_PROTO: return TypeWithoutShape(value.tp());
    default: throw HardError(absl::StrCat("attribute '", name, "' has the wrong type"));
  }
}

}  // namespace limber::onnx_import
