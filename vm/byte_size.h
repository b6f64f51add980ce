#pragma once

#include <algorithm>
#include <cstdint>

#include "absl/types/span.h"
#include "base/dtype.h"

namespace limber::vm {

// The bytes of a dense tensor, or -1 for a negative size or more bytes than an int64 counts.
inline int64_t ByteSizeOrNegative(DType dtype, absl::Span<const int64_t> shape) {
  int64_t bytes = ByteSize(dtype);
  bool overflowed = false;
  for (const int64_t size : shape) {
    if (size < 0) [[unlikely]]
      return -1;
    overflowed |= __builtin_mul_overflow(bytes, size, &bytes);
  }
  if (overflowed) [[unlikely]]
    return std::ranges::count(shape, 0) > 0 ? 0 : -1;
  return bytes;
}

}  // namespace limber::vm
