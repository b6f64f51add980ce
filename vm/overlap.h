#pragma once

#include <algorithm>
#include <cstdint>
#include <variant>

#include "vm/byte_size.h"
#include "vm/tensor.h"

// Whether a caller's tensors share memory.
namespace limber::vm {

inline bool Overlaps(TensorView a, TensorView b) {
  const auto a_begin = reinterpret_cast<uintptr_t>(a.data);
  const auto b_begin = reinterpret_cast<uintptr_t>(b.data);
  return std::max(a_begin, b_begin) < std::min(a_begin + ByteSizeOrNegative(a.dtype, a.shape),
                                               b_begin + ByteSizeOrNegative(b.dtype, b.shape));
}

inline bool OverlapsValue(TensorView tensor, const ValueView& value) {
  auto overlaps = [&](TensorView other) { return Overlaps(tensor, other); };
  if (const auto* other = std::get_if<TensorView>(&value)) return overlaps(*other);
  const auto* sequence = std::get_if<SequenceView>(&value);
  return sequence != nullptr && std::ranges::any_of(*sequence, overlaps);
}

}  // namespace limber::vm
