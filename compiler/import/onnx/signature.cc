#include "compiler/import/onnx/signature.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "compiler/ops/optional.h"
#include "formats/tensor_proto.h"

namespace limber::onnx_import {
namespace {

using Inputs = absl::Span<const onnx::ValueInfoProto* const>;

constexpr std::string_view kPlaceholders[] = {"",     "?",   "*",       "-1",     "none",
                                              "null", "unk", "unknown", "dynamic"};

// Gives each size that is not a number its symbol.
class InputSymbols {
 public:
  explicit InputSymbols(Inputs inputs) {
    for (const onnx::ValueInfoProto* input : inputs) {
      absl::flat_hash_set<std::string_view> seen;
      for (const auto& dim : input->type().tensor_type().shape().dim()) {
        if (!seen.insert(dim.dim_param()).second) repeated_.insert(dim.dim_param());
      }
    }
  }

  Dim Given(std::string_view name, std::string_view input, int axis) {
    if (std::ranges::count(kPlaceholders, absl::AsciiStrToLower(name)) != 0) {
      return Dim::Symbol(absl::StrCat(input, ".dim", axis));
    }
    const auto [entry, is_new] = named_.try_emplace(name);
    if (is_new) entry->second = Dim::Symbol(std::string(name));
    return entry->second;
  }

  Dim Declared(std::string_view name, std::string_view input, int axis) {
    return Given(repeated_.contains(name) ? "" : name, input, axis);
  }

 private:
  absl::flat_hash_set<std::string_view> repeated_;
  absl::flat_hash_map<std::string_view, Dim> named_;
};

const onnx::TypeProto& WithoutOptional(const onnx::TypeProto& type) {
  return type.has_optional_type() ? type.optional_type().elem_type() : type;
}

const onnx::TypeProto& ElementType(const onnx::TypeProto& type) {
  const onnx::TypeProto& content = WithoutOptional(type);
  return content.has_sequence_type() ? content.sequence_type().elem_type() : content;
}

Type InputType(const onnx::ValueInfoProto& input, const ShapeOverride* given,
               InputSymbols& symbols) {
  Type type = TypeWithoutShape(input.type());
  const onnx::TypeProto::Tensor& tensor = ElementType(input.type()).tensor_type();
  // The tensors of a sequence may each have their own size, and an optional's may not be there.
  const bool binds = type.is_tensor();
  if (given != nullptr) {
    for (const std::string& size : given->sizes) {
      if (int64_t number = 0; absl::SimpleAtoi(size, &number) && number != -1) {
        Expect(number >= 0, "expected sizes of 0 or more in --shape, got ", number);
        type.shape.push_back(number);
      } else {
        type.shape.push_back(binds ? symbols.Given(size, input.name(), type.shape.rank())
                                   : kVaries);
      }
    }
  } else if (tensor.has_shape()) {
    for (const auto& dim : tensor.shape().dim()) {
      if (dim.has_dim_value() && dim.dim_value() >= 0) {
        type.shape.push_back(dim.dim_value());
      } else {
        type.shape.push_back(
            binds ? symbols.Declared(dim.dim_param(), input.name(), type.shape.rank()) : kVaries);
      }
    }
  } else {
    Expect(!binds, "the model does not declare its rank; give its shape, as in --shape ",
           input.name(), "=batch,3,height,width");
    type.rank = Type::Rank::kVaries;
  }
  return type;
}

}  // namespace

Value DeclareOutput(Builder& op, const onnx::ValueInfoProto& output, Value value) {
  op.set_origin(Origin(absl::StrCat("output '", output.name(), "'")));
  if (output.type().has_optional_type()) return AsOptional(op, value);
  const bool is_plain = output.type().has_tensor_type() || output.type().has_sequence_type();
  return is_plain ? Content(op, value) : value;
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

Values DeclareInputs(Inputs inputs, absl::Span<const ShapeOverride> overrides) {
  std::vector<std::string_view> names;
  for (const onnx::ValueInfoProto* input : inputs) names.push_back(input->name());
  absl::flat_hash_map<std::string_view, const ShapeOverride*> given;
  for (const ShapeOverride& shape : overrides) {
    Expect(std::ranges::count(names, shape.input) != 0, "--shape names '", shape.input,
           "', but the model's inputs are: ", absl::StrJoin(names, ", "));
    Expect(given.emplace(shape.input, &shape).second, "--shape names '", shape.input, "' twice");
  }

  InputSymbols symbols(inputs);
  Values parameters;
  for (const onnx::ValueInfoProto* input : inputs) {
    try {
      parameters.emplace_back(InputType(*input, given[input->name()], symbols));
    } catch (const ModelError& error) {
      Refuse("input '", input->name(), "': ", error.what());
    }
  }
  return parameters;
}

}  // namespace limber::onnx_import
