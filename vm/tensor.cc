#include "vm/tensor.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "vm/byte_size.h"
#include "vm/system_limits.h"
#include "vm/system_memory.h"

namespace limber {

std::string DescribeTensor(DType dtype, absl::Span<const int64_t> shape) {
  return absl::StrCat(Name(dtype), "[", absl::StrJoin(shape, ", "), "]");
}

absl::StatusOr<int64_t> TensorByteSize(DType dtype, absl::Span<const int64_t> shape) {
  if (shape.size() > kMaxRank) {
    return absl::InvalidArgumentError(
        absl::StrCat("expected at most ", kMaxRank, " axes, got ", shape.size()));
  }
  const int64_t bytes = vm::ByteSizeOrNegative(dtype, shape);
  if (bytes >= 0) return bytes;
  const std::string tensor = DescribeTensor(dtype, shape);
  if (std::ranges::min(shape) < 0) {
    return absl::InvalidArgumentError(absl::StrCat(tensor, " has a negative size"));
  }
  return absl::ResourceExhaustedError(
      absl::StrCat(tensor, " is too large: its size in bytes overflows int64"));
}

absl::StatusOr<Tensor> Tensor::Allocate(DType dtype, absl::Span<const int64_t> shape) {
  LIMBER_ASSIGN_OR_RETURN(const int64_t bytes, TensorByteSize(dtype, shape));
  // The system would grant more than it has, and kill the process that touches it.
  static const int64_t available = vm::AvailableMemory();
  vm::SystemMemory memory;
  if (bytes <= available) memory = vm::AllocateSystemMemory(bytes, vm::GuardPagesFromEnvironment());
  if (!memory) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "cannot allocate ", DescribeTensor(dtype, shape), ": out of memory for ", bytes, " bytes"));
  }
  vm::AdviseHugePages(memory, bytes);
  void* data = memory.get();
  return Tensor(dtype, shape, data, std::move(memory));
}

absl::StatusOr<Tensor> Tensor::CopyOf(TensorView source) {
  LIMBER_ASSIGN_OR_RETURN(Tensor copy, Allocate(source.dtype, source.shape));
  if (copy.byte_size() > 0) std::memcpy(copy.data(), source.data, copy.byte_size());
  if (source.strings != nullptr) copy.strings_ = std::make_shared<Strings>(*source.strings);
  return copy;
}

absl::StatusOr<Tensor> Tensor::OfStrings(absl::Span<const int64_t> shape, Strings elements) {
  LIMBER_ASSIGN_OR_RETURN(Tensor tensor, Allocate(DType::kString, shape));
  if (tensor.element_count() != elements.size() || elements.size() > UINT32_MAX) {
    return absl::InvalidArgumentError(absl::StrCat(DescribeTensor(DType::kString, shape),
                                                   " cannot hold ", elements.size(), " strings"));
  }
  const absl::Span<uint32_t> positions = tensor.elements<uint32_t>();
  std::iota(positions.begin(), positions.end(), 0);
  tensor.strings_ = std::make_shared<Strings>(std::move(elements));
  return tensor;
}

int64_t Tensor::element_count() const { return vm::ByteSizeOrNegative(DType::kUInt8, shape_); }

}  // namespace limber
