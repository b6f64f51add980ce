#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "vm/memories.h"
#include "vm/slot.h"

// A sequence is a run of Slots in a block, with room to grow at either end. These change it in
// place unless it is shared, and expect their arguments to be of the right kind.
namespace limber::vm {

void MakeEmptySequence(Slot& sequence, DType dtype);

// Counts of elements.
struct Room {
  int64_t before = 0;
  int64_t after = 0;
};

// Afterwards nothing else holds the sequence, and it has that room around it.
absl::Status ReserveUnique(Memories& memory, Slot& sequence, Room room = {});

absl::Status CheckPosition(const Slot& sequence, int64_t position, bool may_be_end);

absl::Status InsertElement(Memories& memory, Slot& sequence, const Slot& tensor, int64_t position);

absl::Status EraseElement(Memories& memory, Slot& sequence, int64_t position);

// Joins the tensors along an axis, which counts from the back if it is negative.
absl::Status Concatenate(Memories& memory, const Slot& sequence, int64_t axis, bool is_new_axis,
                         Slot& result);

}  // namespace limber::vm
