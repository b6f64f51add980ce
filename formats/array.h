#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/dtype.h"

namespace limber::formats {

// A tensor on its way from or to a file: row-major, aligned to its element size, and with its
// elements as base/dtype.h holds them in memory.
struct Array {
  DType dtype;
  std::vector<int64_t> shape;
  absl::Span<const std::byte> bytes;
  std::shared_ptr<const void> owner;  // Keeps `bytes` alive. Null when they are borrowed.
  // Of strings: the list in which the elements are positions.
  std::shared_ptr<const std::vector<std::string>> strings;

  size_t element_count() const { return bytes.size() / ByteSize(dtype); }
  const std::string& string_at(size_t position) const {
    return (*strings)[reinterpret_cast<const uint32_t*>(bytes.data())[position]];
  }
};

// "float32[2, 3]"
std::string Describe(DType dtype, absl::Span<const int64_t> shape);

// Refuses a negative size, and a shape whose bytes would overflow int64.
absl::StatusOr<int64_t> CountElements(DType dtype, absl::Span<const int64_t> shape);

// Gives `array` uninitialised bytes of its own for its type and shape, and returns them.
absl::StatusOr<absl::Span<std::byte>> AllocateBytes(Array& array);

// Makes `strings`, which are as many as its shape needs, the elements of `array`.
absl::Status AdoptStrings(Array& array, std::vector<std::string> strings);

// Makes `bytes`, which hold the right number of elements as NumPy would, those of `array`. It
// shares them with `owner`; misaligned elements, narrow types and bools other than 0 and 1 take a
// copy.
absl::Status AdoptBytes(Array& array, absl::Span<const std::byte> bytes,
                        std::shared_ptr<const void> owner);

}  // namespace limber::formats
