#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "vm/allocator.h"
#include "vm/slot.h"

// A sequence is a block of Slots. These change it in place unless it is shared, and expect their
// arguments to be of the right kind.
namespace limber::vm {

void MakeEmptySequence(Slot& sequence, DType dtype);

// Afterwards nothing else holds the sequence, and it has room for `length` elements.
absl::Status ReserveUnique(Allocator& allocator, Slot& sequence, int64_t length);

absl::Status CheckPosition(const Slot& sequence, int64_t position, bool may_be_end);

absl::Status InsertElement(Allocator& allocator, Slot& sequence, const Slot& tensor,
                           int64_t position);

absl::Status EraseElement(Allocator& allocator, Slot& sequence, int64_t position);

// Joins the tensors along an axis, which counts from the back if it is negative.
absl::Status Concatenate(Allocator& allocator, const Slot& sequence, int64_t axis, bool is_new_axis,
                         Slot& result);

}  // namespace limber::vm
