#include "formats/value_proto.h"

#include <limits>
#include <memory>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "formats/array_tensor.h"
#include "formats/tensor_proto.h"
#include "third_party/onnx/onnx-data.pb.h"

namespace limber::formats {
namespace {

using Owner = std::shared_ptr<const void>;

constexpr size_t kMaxMessageBytes = std::numeric_limits<int>::max();

absl::Status TooLarge() {
  return absl::OutOfRangeError("a .pb file holds at most 2 GB; use .npy or .npz");
}

absl::StatusOr<Tensor> Decode(const onnx::TensorProto& proto, const Owner& owner) {
  LIMBER_ASSIGN_OR_RETURN(const Array array, DecodeTensorProto(proto, owner));
  return AsTensor(array);
}

absl::StatusOr<Sequence> Decode(const onnx::SequenceProto& proto, const Owner& owner) {
  if (proto.elem_type() > onnx::SequenceProto::TENSOR) {
    return absl::UnimplementedError("only sequences of tensors are supported");
  }
  Sequence sequence;
  for (const onnx::TensorProto& element : proto.tensor_values()) {
    LIMBER_ASSIGN_OR_RETURN(Tensor tensor, Decode(element, owner));
    sequence.push_back(std::move(tensor));
  }
  return sequence;
}

absl::StatusOr<OwnedValue> Decode(const onnx::OptionalProto& proto, const Owner& owner) {
  if (proto.has_tensor_value()) return Decode(proto.tensor_value(), owner);
  if (proto.has_sequence_value()) return Decode(proto.sequence_value(), owner);
  if (proto.has_map_value() || proto.has_optional_value() || proto.has_sparse_tensor_value()) {
    return absl::UnimplementedError("only optional tensors and sequences are supported");
  }
  return OwnedValue();
}

template <typename Message>
absl::StatusOr<OwnedValue> Parse(std::string_view file) {
  if (file.size() > kMaxMessageBytes) return TooLarge();
  auto message = std::make_shared<Message>();
  // Another message may parse too, as unknown fields, and must not pass for an empty one.
  if (!message->ParseFromString(file) || !message->unknown_fields().empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("expected an ", message->GetTypeName(), ", got other or damaged contents"));
  }
  return Decode(*message, message);
}

onnx::TensorProto Encode(const Tensor& tensor) { return EncodeTensorProto(AsArray(tensor)); }

onnx::SequenceProto Encode(const Sequence& sequence) {
  onnx::SequenceProto proto;
  proto.set_elem_type(onnx::SequenceProto::TENSOR);
  for (const Tensor& element : sequence) *proto.add_tensor_values() = Encode(element);
  return proto;
}

onnx::OptionalProto EncodeOptional(const OwnedValue& value) {
  onnx::OptionalProto proto;
  proto.set_elem_type(onnx::OptionalProto::UNDEFINED);
  if (const Tensor* tensor = std::get_if<Tensor>(&value)) {
    proto.set_elem_type(onnx::OptionalProto::TENSOR);
    *proto.mutable_tensor_value() = Encode(*tensor);
  } else if (const Sequence* sequence = std::get_if<Sequence>(&value)) {
    proto.set_elem_type(onnx::OptionalProto::SEQUENCE);
    *proto.mutable_sequence_value() = Encode(*sequence);
  }
  return proto;
}

template <typename Message>
absl::StatusOr<std::string> Serialize(Message message, const Port& port) {
  message.set_name(port.name);
  if (message.ByteSizeLong() > kMaxMessageBytes) return TooLarge();
  return message.SerializeAsString();
}

}  // namespace

absl::StatusOr<OwnedValue> DecodeValueProto(std::string_view file, const Port& port) {
  if (port.is_optional) return Parse<onnx::OptionalProto>(file);
  return port.is_sequence ? Parse<onnx::SequenceProto>(file) : Parse<onnx::TensorProto>(file);
}

absl::StatusOr<std::string> EncodeValueProto(const OwnedValue& value, const Port& port) {
  if (!port.is_optional) {
    if (const auto* tensor = std::get_if<Tensor>(&value)) return Serialize(Encode(*tensor), port);
    if (const auto* items = std::get_if<Sequence>(&value)) return Serialize(Encode(*items), port);
  }
  return Serialize(EncodeOptional(value), port);
}

}  // namespace limber::formats
