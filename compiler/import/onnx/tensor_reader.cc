#include "compiler/import/onnx/tensor_reader.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <system_error>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/paths.h"
#include "base/status_macros.h"
#include "compiler/import/onnx/limits.h"
#include "compiler/ir/strings.h"
#include "formats/tensor_proto.h"

namespace limber::onnx_import {
namespace {

namespace fs = std::filesystem;
using formats::Array;

// A few bytes of a file can declare a sparse tensor of any size.
constexpr int64_t kMaxDensifiedBytes = int64_t{1} << 32;

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

struct ExternalData {
  std::string location;
  int64_t offset = 0;
  int64_t length = 0;
};

absl::StatusOr<ExternalData> ReadExternalData(const onnx::TensorProto& tensor) {
  ExternalData data;
  for (const onnx::StringStringEntryProto& entry : tensor.external_data()) {
    if (entry.key() == "location") data.location = entry.value();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    int64_t& number = entry.key() == "offset" ? data.offset : data.length;
    if (!absl::SimpleAtoi(entry.value(), &number) || number < 0) {
      return Invalid("expected a count of bytes as the ", entry.key(),
                     " of its external data, got '", entry.value(), "'");
    }
  }
  if (data.location.empty()) return Invalid("its external data has no location");
  if (data.length == 0) {
    LIMBER_ASSIGN_OR_RETURN(data.length, formats::RawByteSize(tensor));
  }
  return data;
}

bool StaysInside(const fs::path& relative) {
  return !relative.empty() && relative.is_relative() && *relative.begin() != "..";
}

Value ToConstant(absl::StatusOr<Array> array, std::string_view name) {
  Insist(array.ok(), "tensor '", name, "': ", array.status().message());
  const Shape shape(array->shape.begin(), array->shape.end());
  if (array->strings != nullptr) return StringConstant(shape, array->bytes, *array->strings);
  return Value::Constant(array->dtype, shape, array->bytes, std::move(array->owner));
}

}  // namespace

TensorReader::TensorReader(std::shared_ptr<const onnx::ModelProto> model,
                           const std::string& model_path, const ImportOptions& options)
    : model_(std::move(model)), model_path_(model_path), options_(options) {}

void TensorReader::ReportDataFile(const std::string& location, bool is_read) const {
  if (options_.on_data_file) options_.on_data_file(location, is_read);
}

void TensorReader::ReportDataFiles(const onnx::GraphProto& graph) const {
  for (const onnx::TensorProto& tensor : graph.initializer()) {
    if (const auto data = ReadExternalData(tensor); data.ok())
      ReportDataFile(data->location, /*is_read=*/false);
  }
  for (const onnx::NodeProto& node : graph.node()) {
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) ReportDataFiles(attribute.g());
    }
  }
}

Value TensorReader::Read(const onnx::TensorProto& tensor) {
  Value& constant = constants_[&tensor];
  if (!constant) constant = ToConstant(Decode(tensor), tensor.name());
  return constant;
}

Value TensorReader::Read(const onnx::SparseTensorProto& tensor) {
  Value& constant = constants_[&tensor];
  if (!constant) constant = ToConstant(Decode(tensor), tensor.values().name());
  return constant;
}

absl::StatusOr<Array> TensorReader::Decode(const onnx::TensorProto& tensor) {
  if (tensor.data_location() != onnx::TensorProto::EXTERNAL) {
    return formats::DecodeTensorProto(tensor, model_);
  }
  LIMBER_ASSIGN_OR_RETURN(const ExternalData data, ReadExternalData(tensor));
  LIMBER_ASSIGN_OR_RETURN(const auto file, OpenDataFile(data.location));
  const int64_t size = std::ssize(file->bytes());
  if (data.offset > size || data.length > size - data.offset) {
    return Invalid("expected ", data.length, " bytes at offset ", data.offset,
                   " of the external data file '", data.location, "', which has only ", size,
                   file->text().starts_with("version https://git-lfs")
                       ? " and is a Git LFS pointer; fetch it with `git lfs pull`"
                       : "");
  }
  return formats::DecodeTensorProto(tensor, file->bytes().subspan(data.offset, data.length), file);
}

absl::StatusOr<Array> TensorReader::Decode(const onnx::SparseTensorProto& tensor) {
  LIMBER_ASSIGN_OR_RETURN(const Array values, Decode(tensor.values()));
  if (values.dtype == DType::kString) return Invalid("sparse strings are not supported");
  Array dense{values.dtype, {tensor.dims().begin(), tensor.dims().end()}};
  LIMBER_ASSIGN_OR_RETURN(const int64_t count, formats::CountElements(dense.dtype, dense.shape));
  const int width = ByteSize(dense.dtype);
  if (count * width > kMaxDensifiedBytes) {
    return Invalid("a sparse ", formats::Describe(dense.dtype, dense.shape),
                   " is too large: the limit is ", kMaxDensifiedBytes, " bytes when dense");
  }
  LIMBER_ASSIGN_OR_RETURN(const absl::Span<std::byte> bytes, formats::AllocateBytes(dense));
  std::ranges::fill(bytes, std::byte{0});
  if (values.element_count() == 0) return dense;

  // Each value has either a position in row-major order or a row of coordinates.
  LIMBER_ASSIGN_OR_RETURN(const Array indices, Decode(tensor.indices()));
  const std::vector<int64_t> extents = indices.shape.size() == 1 ? std::vector{count} : dense.shape;
  if (!IsSigned(indices.dtype) ||
      indices.element_count() != values.element_count() * extents.size()) {
    return Invalid("expected the indices of ", values.element_count(), " values, got ",
                   formats::Describe(indices.dtype, indices.shape));
  }
  const std::byte* next_index = indices.bytes.data();
  for (size_t i = 0; i < values.element_count(); ++i) {
    int64_t position = 0;
    for (int64_t extent : extents) {
      const int64_t index = Scalar::Read(indices.dtype, next_index).integer();
      next_index += ByteSize(indices.dtype);
      if (index < 0 || index >= extent) {
        return Invalid("sparse index ", index, " is out of range for size ", extent);
      }
      position = position * extent + index;
    }
    std::memcpy(&bytes[position * width], &values.bytes[i * width], width);
  }
  return dense;
}

absl::StatusOr<std::shared_ptr<const MappedFile>> TensorReader::OpenDataFile(
    const std::string& location) {
  if (const auto open = files_.find(location); open != files_.end()) return open->second;
  const absl::Status outside =
      Invalid("its external data at '", location, "' lies outside the model's folder");
  const fs::path relative = fs::path(location).lexically_normal();
  if (!StaysInside(relative) || location.find('\0') != std::string::npos) return outside;

  const bool lies_beside = options_.data_folder.empty();
  const fs::path folder = fs::absolute(DataFolder(model_path_, options_.data_folder));
  std::error_code error;
  const fs::path target = fs::canonical(folder / relative, error);
  if (error) {
    return Invalid("cannot read its external data file '", (folder / relative).string(),
                   "': ", error.message(), "; it must be copied along with the model");
  }
  // A link may also lead to where the model itself really lies, as in the Hugging Face cache.
  auto lies_in = [&](const fs::path& real) { return StaysInside(target.lexically_relative(real)); };
  if (!lies_in(fs::canonical(folder)) &&
      !(lies_beside && lies_in(fs::canonical(model_path_).parent_path()))) {
    return outside;
  }
  ReportDataFile(location, /*is_read=*/true);
  LIMBER_ASSIGN_OR_RETURN(auto file, MappedFile::Open(target));
  return files_[location] = std::move(file);
}

}  // namespace limber::onnx_import
