#include "formats/array.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/narrow_elements.h"
#include "base/status_macros.h"

namespace limber::formats {
namespace {

std::byte BitwiseOr(absl::Span<const std::byte> bytes) {
  std::byte all{0};
  for (std::byte byte : bytes) all |= byte;
  return all;
}

}  // namespace

std::string Describe(DType dtype, absl::Span<const int64_t> shape) {
  return absl::StrCat(Name(dtype), "[", absl::StrJoin(shape, ", "), "]");
}

absl::StatusOr<int64_t> CountElements(DType dtype, absl::Span<const int64_t> shape) {
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    return absl::InvalidArgumentError(absl::StrCat(Describe(dtype, shape), " has a negative size"));
  }
  if (std::ranges::count(shape, 0) > 0) return 0;
  int64_t bytes = ByteSize(dtype);
  for (int64_t size : shape) {
    if (__builtin_mul_overflow(bytes, size, &bytes)) {
      return absl::InvalidArgumentError(
          absl::StrCat("the size of ", Describe(dtype, shape), " overflows 64 bits"));
    }
  }
  return bytes / ByteSize(dtype);
}

absl::StatusOr<absl::Span<std::byte>> AllocateBytes(Array& array) {
  LIMBER_ASSIGN_OR_RETURN(const int64_t count, CountElements(array.dtype, array.shape));
  const size_t size = count * ByteSize(array.dtype);
  void* memory = std::malloc(std::max<size_t>(size, 1));
  if (memory == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot allocate ", size, " bytes for ", Describe(array.dtype, array.shape)));
  }
  array.owner = std::shared_ptr<void>(memory, std::free);
  const absl::Span<std::byte> bytes(static_cast<std::byte*>(memory), size);
  array.bytes = bytes;
  return bytes;
}

absl::Status AdoptStrings(Array& array, std::vector<std::string> strings) {
  LIMBER_ASSIGN_OR_RETURN(const absl::Span<std::byte> bytes, AllocateBytes(array));
  auto* const positions = reinterpret_cast<uint32_t*>(bytes.data());
  std::iota(positions, positions + array.element_count(), 0);
  array.strings = std::make_shared<std::vector<std::string>>(std::move(strings));
  return absl::OkStatus();
}

absl::Status AdoptBytes(Array& array, absl::Span<const std::byte> bytes,
                        std::shared_ptr<const void> owner) {
  const DType dtype = array.dtype;
  const auto as_bool = [](std::byte stored) { return std::min(stored, std::byte{1}); };
  const auto as_narrow = [dtype](std::byte stored) { return FromLowBits(dtype, stored); };
  const bool misaligned = reinterpret_cast<uintptr_t>(bytes.data()) % ByteSize(dtype) != 0;
  const bool loose_bools = dtype == DType::kBool && BitwiseOr(bytes) > std::byte{1};
  if (!misaligned && !loose_bools && !IsNarrow(dtype)) {
    array.bytes = bytes;
    array.owner = std::move(owner);
    return absl::OkStatus();
  }
  LIMBER_ASSIGN_OR_RETURN(const absl::Span<std::byte> copy, AllocateBytes(array));
  if (misaligned) {
    std::ranges::copy(bytes, copy.begin());
  } else if (loose_bools) {
    std::ranges::transform(bytes, copy.begin(), as_bool);
  } else {
    std::ranges::transform(bytes, copy.begin(), as_narrow);
  }
  return absl::OkStatus();
}

}  // namespace limber::formats
