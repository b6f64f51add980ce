#include "compiler/import/onnx/signature.h"

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "compiler/import/input_shapes.h"
#include "compiler/import/onnx/maps.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/optional.h"
#include "formats/tensor_proto.h"

namespace limber::onnx_import {
namespace {

using Inputs = absl::Span<const onnx::ValueInfoProto* const>;

using Names = absl::flat_hash_set<std::string_view>;

// Exporters give one name to axes of an input that need not be equal.
Names RepeatedNames(Inputs inputs) {
  Names repeated;
  for (const onnx::ValueInfoProto* input : inputs) {
    Names seen;
    for (const auto& dim : input->type().tensor_type().shape().dim()) {
      if (!seen.insert(dim.dim_param()).second) repeated.insert(dim.dim_param());
    }
  }
  return repeated;
}

const onnx::TypeProto& WithoutOptional(const onnx::TypeProto& type) {
  return type.has_optional_type() ? type.optional_type().elem_type() : type;
}

const onnx::TypeProto& ElementType(const onnx::TypeProto& type) {
  const onnx::TypeProto& content = WithoutOptional(type);
  return content.has_sequence_type() ? content.sequence_type().elem_type() : content;
}

Type InputType(const onnx::ValueInfoProto& input, InputShapes& shapes, const Names& repeated,
               SharedNames shared_names) {
  Type type = TypeWithoutShape(input.type());
  const onnx::TypeProto::Tensor& tensor = ElementType(input.type()).tensor_type();
  // The tensors of a sequence may each have their own size, and an optional's may not be there.
  const bool binds = type.is_tensor();
  if (const Shape* given = shapes.Given(input.name())) {
    for (Dim size : *given) type.shape.push_back(binds || size.constant() ? size : kVaries);
  } else if (tensor.has_shape()) {
    for (const auto& dim : tensor.shape().dim()) {
      if (dim.has_dim_value() && dim.dim_value() >= 0) {
        type.shape.push_back(dim.dim_value());
      } else {
        const std::string name = repeated.contains(dim.dim_param()) ? "" : dim.dim_param();
        const auto size_of =
            shared_names == SharedNames::kMeanEqual ? &InputShapes::Named : &InputShapes::Labelled;
        type.shape.push_back(binds ? (shapes.*size_of)(name, input.name(), type.shape.rank())
                                   : kVaries);
      }
    }
  } else {
    type.rank = Type::Rank::kVaries;
  }
  return type;
}

std::optional<std::vector<Port::Axis>> DeclaredAxes(const onnx::TypeProto& type) {
  const onnx::TypeProto::Tensor& tensor = ElementType(type).tensor_type();
  if (!tensor.has_shape()) return std::nullopt;
  std::vector<Port::Axis> axes;
  for (const auto& dim : tensor.shape().dim()) {
    axes.push_back({.size = dim.has_dim_value() ? std::max(dim.dim_value(), kVaries) : kVaries,
                    .name = dim.dim_param()});
  }
  return axes;
}

Type RowType(const onnx::TypeProto& map, Value keys) {
  return {TypeWithoutShape(map.map_type().value_type()).dtype, {1, keys.dim(0)}};
}

}  // namespace

Description Describe(const onnx::ModelProto& model) {
  const onnx::GraphProto& graph = model.graph();
  Description description{{.producer_name = model.producer_name(),
                           .domain = model.domain(),
                           .description = model.doc_string(),
                           .graph_name = graph.name(),
                           .graph_description = graph.doc_string(),
                           .version = model.model_version()}};
  for (const onnx::StringStringEntryProto& property : model.metadata_props())
    description.metadata.properties[property.key()] = property.value();
  for (const onnx::ValueInfoProto& output : graph.output())
    description.ports[output.name()] = {DeclaredAxes(output.type()), KeysOfOutput(graph, output)};
  for (const onnx::ValueInfoProto& input : graph.input())
    description.ports[input.name()] = {DeclaredAxes(input.type()), KeysOfInput(graph, input)};
  return description;
}

Value Placeholder(Builder& op, const onnx::ValueInfoProto& output, const Description& description) {
  if (const Value keys = description.ports.at(output.name()).keys)
    return Full(op, DType::kFloat32, {0, keys.dim(0)}, 0);
  Type type = TypeWithoutShape(output.type());
  type.rank = Type::Rank::kVaries;
  return op.Add(primitive::Nothing{}, {}, {type}).result();
}

Value DeclareOutput(Builder& op, const onnx::ValueInfoProto& output, Value value) {
  op.set_origin(Origin(absl::StrCat("output '", output.name(), "'")));
  if (output.type().has_optional_type()) return AsOptional(op, value);
  const bool is_plain = output.type().has_tensor_type() || output.type().has_sequence_type();
  return is_plain ? Content(op, value) : value;
}

bool LacksRank(Value parameter) {
  const Type& type = parameter.type();
  return type.rank != Type::Rank::kKnown && !type.is_sequence && !type.is_optional;
}

Type TypeWithoutShape(const onnx::TypeProto& declared) {
  const onnx::TypeProto& element = ElementType(declared);
  Expect(!element.has_map_type(), "maps are not supported");
  Expect(element.has_tensor_type(),
         "expected a dense tensor, a sequence of them, or an optional of either");
  const absl::StatusOr<DType> dtype = formats::DTypeFromOnnx(element.tensor_type().elem_type());
  Expect(dtype.ok(), dtype.status().message());
  return {.dtype = *dtype,
          .is_sequence = WithoutOptional(declared).has_sequence_type(),
          .is_optional = declared.has_optional_type()};
}

Values DeclareInputs(Inputs inputs, const Description& description, const ImportOptions& options,
                     SharedNames shared_names) {
  std::vector<std::string_view> names;
  for (const onnx::ValueInfoProto* input : inputs) names.push_back(input->name());
  InputShapes shapes(names, options.shapes);
  const Names repeated = RepeatedNames(inputs);
  Values parameters;
  for (const onnx::ValueInfoProto* input : inputs) {
    try {
      const Value keys = description.ports.at(input->name()).keys;
      const Value parameter = parameters.emplace_back(
          keys ? RowType(input->type(), keys) : InputType(*input, shapes, repeated, shared_names));
      Expect(options.allow_unknown_ranks || !LacksRank(parameter),
             "the model does not declare its rank; give its shape, as in --shape ", input->name(),
             "=batch,3,height,width");
    } catch (const ModelError& error) {
      Refuse("input '", input->name(), "': ", error.what());
    }
  }
  return parameters;
}

}  // namespace limber::onnx_import
