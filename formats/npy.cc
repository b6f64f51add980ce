#include "formats/npy.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/narrow_elements.h"
#include "base/status_macros.h"
#include "formats/npy_header.h"
#include "formats/npy_strings.h"
#include "formats/zip.h"

namespace limber::formats {
namespace {

using Bytes = absl::Span<const std::byte>;

// The kind and width in a descr, such as "f4". 'V' is untyped bytes.
std::string TypeCode(DType dtype) {
  char kind = 'V';
  if (dtype == DType::kBool) kind = 'b';
  if (IsInteger(dtype) && !IsNarrow(dtype)) kind = IsSigned(dtype) ? 'i' : 'u';
  if (dtype == DType::kFloat16 || dtype == DType::kFloat32 || dtype == DType::kFloat64) kind = 'f';
  return absl::StrFormat("%c%d", kind, ByteSize(dtype));
}

absl::StatusOr<DType> ParseDescr(std::string_view descr, DType expected) {
  const bool has_order = descr.size() > 1 && std::string_view("<>|=").find(descr[0]) != descr.npos;
  const std::string_view code = descr.substr(has_order ? 1 : 0);
  if (code == TypeCode(expected) && expected != DType::kString) return expected;
  if (code == "f1") return DType::kFloat8E5M2;  // The one type that ml_dtypes gives NumPy's kind.
  for (const DTypeInfo& info : kDTypes) {
    if (code == TypeCode(info.dtype) && !code.starts_with('V')) return info.dtype;
  }
  std::string_view kind = "an unsupported type";
  if (code.starts_with('O')) kind = "pickled objects";
  if (code.starts_with('c')) kind = "complex numbers";
  if (code.starts_with('V')) kind = "untyped bytes";
  return absl::InvalidArgumentError(
      absl::StrFormat("expected %s, got %s ('%s')", Name(expected), kind, descr));
}

// Copies column-major elements into row-major order.
void FromFortranOrder(Bytes source, const Array& array, absl::Span<std::byte> target) {
  const int64_t width = ByteSize(array.dtype);
  const int rank = static_cast<int>(array.shape.size());
  std::vector<int64_t> strides(rank, width);
  for (int axis = 1; axis < rank; ++axis) strides[axis] = strides[axis - 1] * array.shape[axis - 1];

  std::vector<int64_t> index(rank, 0);
  int64_t from = 0;
  for (size_t to = 0; to < target.size(); to += width) {
    std::memcpy(&target[to], &source[from], width);
    for (int axis = rank - 1; axis >= 0; --axis) {
      from += strides[axis];
      if (++index[axis] < array.shape[axis]) break;
      from -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
}

std::string_view AsText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

absl::StatusOr<Array> DecodeStrings(const NpyHeader& header, std::string_view elements) {
  Array array{DType::kString, header.shape};
  LIMBER_ASSIGN_OR_RETURN(const int64_t count, CountElements(array.dtype, array.shape));
  LIMBER_ASSIGN_OR_RETURN(auto strings, DecodeNpyStrings(header.descr, count, elements));
  LIMBER_RETURN_IF_ERROR(AdoptStrings(array, std::move(strings)));
  if (count > 0 && header.fortran_order) {
    const Array stored = array;
    LIMBER_ASSIGN_OR_RETURN(const absl::Span<std::byte> copy, AllocateBytes(array));
    FromFortranOrder(stored.bytes, array, copy);
  }
  return array;
}

}  // namespace

absl::StatusOr<Array> DecodeNpy(std::string_view file, std::shared_ptr<const void> owner,
                                DType expected) {
  LIMBER_ASSIGN_OR_RETURN(NpyHeader header, ConsumeNpyHeader(file));
  if (IsStringDescr(header.descr)) return DecodeStrings(header, file);
  LIMBER_ASSIGN_OR_RETURN(const DType dtype, ParseDescr(header.descr, expected));
  Array array{dtype, std::move(header.shape)};
  LIMBER_ASSIGN_OR_RETURN(const int64_t count, CountElements(dtype, array.shape));
  const size_t width = ByteSize(dtype);
  if (file.size() != count * width) {
    return absl::InvalidArgumentError(absl::StrFormat("expected %d bytes of data for %s, got %d",
                                                      count * width, Describe(dtype, array.shape),
                                                      file.size()));
  }

  Bytes bytes(reinterpret_cast<const std::byte*>(file.data()), file.size());
  const bool big_endian = header.descr[0] == '>';
  if (count > 0 && (big_endian || header.fortran_order)) {
    LIMBER_ASSIGN_OR_RETURN(const absl::Span<std::byte> copy, AllocateBytes(array));
    if (header.fortran_order) {
      FromFortranOrder(bytes, array, copy);
    } else {
      std::ranges::copy(bytes, copy.begin());
    }
    for (size_t at = 0; big_endian && at < copy.size(); at += width) {
      std::ranges::reverse(copy.subspan(at, width));
    }
    bytes = copy;
    owner = array.owner;
  }
  LIMBER_RETURN_IF_ERROR(AdoptBytes(array, bytes, std::move(owner)));
  return array;
}

absl::Status WriteNpz(const std::string& path, absl::Span<const NamedArray> arrays) {
  std::deque<std::string> buffers;
  std::vector<ZipEntry> entries;
  for (const auto& [name, array] : arrays) {
    std::string descr = absl::StrCat("<", TypeCode(array.dtype));
    std::string_view elements = AsText(array.bytes);
    if (array.dtype == DType::kString) {
      LIMBER_ASSIGN_OR_RETURN(NpyStrings strings, EncodeNpyStrings(array));
      descr = strings.descr;
      elements = buffers.emplace_back(std::move(strings.elements));
    } else if (IsNarrow(array.dtype)) {
      std::string& masked = buffers.emplace_back();
      for (std::byte element : array.bytes) {
        masked += static_cast<char>(LowBits(array.dtype, element));
      }
      elements = masked;
    }
    const std::string_view header =
        buffers.emplace_back(FormatNpyHeader({descr, false, array.shape}));
    entries.push_back({absl::StrCat(name, ".npy"), {header, elements}});
  }
  return WriteZip(path, entries);
}

}  // namespace limber::formats
