#include "formats/tensor_proto.h"

#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/narrow_elements.h"
#include "base/status_macros.h"

namespace limber::formats {
namespace {

using Bytes = absl::Span<const std::byte>;

// ONNX packs the types narrower than a byte, with the first element in the lowest bits.
int ElementsPerUnit(DType dtype) { return IsNarrow(dtype) ? 8 / Info(dtype).bits : 1; }

// A unit is an element or, of a packed type, a byte.
int64_t CountUnits(DType dtype, int64_t elements) {
  const int per_unit = ElementsPerUnit(dtype);
  return elements / per_unit + (elements % per_unit != 0 ? 1 : 0);
}

// An Array that lacks its bytes, and the number of units that they must have.
struct Declaration {
  Array array;
  int64_t units;

  int64_t raw_size() const { return units * ByteSize(array.dtype); }
};

absl::StatusOr<Declaration> ReadDeclaration(const onnx::TensorProto& proto) {
  if (proto.has_segment()) return absl::UnimplementedError("segmented tensors are not supported");
  LIMBER_ASSIGN_OR_RETURN(const DType dtype, DTypeFromOnnx(proto.data_type()));
  Array array{dtype, {proto.dims().begin(), proto.dims().end()}};
  LIMBER_ASSIGN_OR_RETURN(const int64_t elements, CountElements(dtype, array.shape));
  return Declaration{std::move(array), CountUnits(dtype, elements)};
}

absl::Status ExpectCount(const Array& array, std::string_view what, int64_t expected, int64_t got) {
  if (expected == got) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat("expected %d %s for %s, got %d", expected, what,
                                                    Describe(array.dtype, array.shape), got));
}

absl::Status Unpack(Bytes packed, Array& array) {
  LIMBER_ASSIGN_OR_RETURN(const absl::Span<std::byte> elements, AllocateBytes(array));
  const int bits = Info(array.dtype).bits;
  const int per_unit = ElementsPerUnit(array.dtype);
  for (size_t i = 0; i < elements.size(); ++i) {
    elements[i] = FromLowBits(array.dtype, packed[i / per_unit] >> (i % per_unit * bits));
  }
  return absl::OkStatus();
}

std::string Pack(const Array& array) {
  const int bits = Info(array.dtype).bits;
  const int per_unit = ElementsPerUnit(array.dtype);
  std::string packed(CountUnits(array.dtype, array.element_count()), '\0');
  for (size_t i = 0; i < array.bytes.size(); ++i) {
    const int field = std::to_integer<int>(LowBits(array.dtype, array.bytes[i]));
    packed[i / per_unit] = static_cast<char>(packed[i / per_unit] | field << (i % per_unit * bits));
  }
  return packed;
}

absl::StatusOr<Array> FromRaw(Declaration declared, Bytes raw, std::shared_ptr<const void> owner) {
  Array& array = declared.array;
  if (array.dtype == DType::kString)
    return absl::InvalidArgumentError("strings cannot be raw data");
  LIMBER_RETURN_IF_ERROR(ExpectCount(array, "bytes of data", declared.raw_size(), raw.size()));
  LIMBER_RETURN_IF_ERROR(IsNarrow(array.dtype) ? Unpack(raw, array)
                                               : AdoptBytes(array, raw, std::move(owner)));
  return std::move(array);
}

// A typed field holds one unit per entry, in the entry's low bytes.
template <typename Entry>
absl::StatusOr<Array> FromField(Declaration declared, std::string_view field_name,
                                const google::protobuf::RepeatedField<Entry>& field,
                                std::shared_ptr<const void> owner) {
  LIMBER_RETURN_IF_ERROR(ExpectCount(declared.array, absl::StrFormat("entries of %s", field_name),
                                     declared.units, field.size()));
  const size_t width = ByteSize(declared.array.dtype);
  const Bytes entries(reinterpret_cast<const std::byte*>(field.data()),
                      field.size() * sizeof(Entry));
  if (width == sizeof(Entry)) return FromRaw(std::move(declared), entries, std::move(owner));

  Array narrowed{DType::kUInt8, {declared.raw_size()}};
  LIMBER_ASSIGN_OR_RETURN(const absl::Span<std::byte> raw, AllocateBytes(narrowed));
  for (int i = 0; i < field.size(); ++i) {
    const Entry entry = declared.array.dtype == DType::kBool ? field[i] != 0 : field[i];
    std::memcpy(&raw[i * width], &entry, width);
  }
  return FromRaw(std::move(declared), raw, std::move(narrowed.owner));
}

absl::StatusOr<Array> FromStrings(Declaration declared, const onnx::TensorProto& proto) {
  const auto& field = proto.string_data();
  LIMBER_RETURN_IF_ERROR(ExpectCount(declared.array, "strings", declared.units, field.size()));
  LIMBER_RETURN_IF_ERROR(AdoptStrings(declared.array, {field.begin(), field.end()}));
  return std::move(declared.array);
}

}  // namespace

absl::StatusOr<DType> DTypeFromOnnx(int64_t data_type) {
  if (const std::optional<DType> dtype = DTypeFromCode(data_type)) return *dtype;
  switch (data_type) {
    case onnx::TensorProto::UNDEFINED:
      return absl::InvalidArgumentError("no element type is given");
    case onnx::TensorProto::COMPLEX64:
      return absl::UnimplementedError("complex64 tensors are not supported");
    case onnx::TensorProto::COMPLEX128:
      return absl::UnimplementedError("complex128 tensors are not supported");
    default: return absl::UnimplementedError(absl::StrFormat("unknown element type %d", data_type));
  }
}

absl::StatusOr<Array> DecodeTensorProto(const onnx::TensorProto& proto,
                                        std::shared_ptr<const void> owner) {
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
    return absl::InvalidArgumentError("expected a tensor that holds its data, got external data");
  }
  if (!proto.raw_data().empty()) {
    const std::string_view raw = proto.raw_data();
    return DecodeTensorProto(proto, {reinterpret_cast<const std::byte*>(raw.data()), raw.size()},
                             std::move(owner));
  }
  LIMBER_ASSIGN_OR_RETURN(Declaration declared, ReadDeclaration(proto));
  const auto from = [&](std::string_view field_name, const auto& field) {
    return FromField(std::move(declared), field_name, field, std::move(owner));
  };
  switch (declared.array.dtype) {
    case DType::kString: return FromStrings(std::move(declared), proto);
    case DType::kFloat32: return from("float_data", proto.float_data());
    case DType::kFloat64: return from("double_data", proto.double_data());
    case DType::kInt64: return from("int64_data", proto.int64_data());
    case DType::kUInt32:
    case DType::kUInt64: return from("uint64_data", proto.uint64_data());
    default: return from("int32_data", proto.int32_data());
  }
}

absl::StatusOr<Array> DecodeTensorProto(const onnx::TensorProto& proto, Bytes raw,
                                        std::shared_ptr<const void> owner) {
  LIMBER_ASSIGN_OR_RETURN(Declaration declared, ReadDeclaration(proto));
  return FromRaw(std::move(declared), raw, std::move(owner));
}

absl::StatusOr<int64_t> RawByteSize(const onnx::TensorProto& proto) {
  LIMBER_ASSIGN_OR_RETURN(const Declaration declared, ReadDeclaration(proto));
  return declared.raw_size();
}

onnx::TensorProto EncodeTensorProto(const Array& array) {
  onnx::TensorProto proto;
  proto.set_data_type(static_cast<int>(array.dtype));
  proto.mutable_dims()->Assign(array.shape.begin(), array.shape.end());
  if (array.dtype == DType::kString) {
    for (size_t i = 0; i < array.element_count(); ++i) proto.add_string_data(array.string_at(i));
  } else if (IsNarrow(array.dtype)) {
    proto.set_raw_data(Pack(array));
  } else {
    proto.set_raw_data(
        std::string_view(reinterpret_cast<const char*>(array.bytes.data()), array.bytes.size()));
  }
  return proto;
}

}  // namespace limber::formats
