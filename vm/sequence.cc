#include "vm/sequence.h"

#include <algorithm>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace limber::vm {
namespace {

using Sizes = absl::InlinedVector<int64_t, kMaxRank + 1>;

absl::StatusOr<Sizes> JoinedShape(absl::Span<const Slot> parts, int64_t axis, bool is_new_axis) {
  const absl::Span<const int64_t> first = parts[0].shape.span();
  Sizes joined(first.begin(), first.end());
  if (is_new_axis) joined.insert(joined.begin() + axis, 0);
  joined[axis] = 0;
  for (const Slot& part : parts) {
    const absl::Span<const int64_t> shape = part.shape.span();
    bool agrees = shape.size() == first.size() && part.dtype == parts[0].dtype;
    for (int64_t other = 0; agrees && other < std::ssize(shape); ++other) {
      agrees = shape[other] == first[other] || (other == axis && !is_new_axis);
    }
    if (!agrees) {
      return absl::InvalidArgumentError(absl::StrCat(
          "expected tensors of one shape", is_new_axis ? "" : absl::StrCat(" but for axis ", axis),
          ", got ", Describe(parts[0]), " at position 0 and ", Describe(part), " at position ",
          &part - parts.data()));
    }
    if (__builtin_add_overflow(joined[axis], is_new_axis ? 1 : shape[axis], &joined[axis])) {
      return absl::InvalidArgumentError(
          absl::StrCat("the joined size of axis ", axis, " overflows int64"));
    }
  }
  return joined;
}

// Whether fewer elements lie before `position` than from there on.
bool IsNearerFront(const Slot& sequence, int64_t position) {
  return 2 * position < std::ssize(sequence.elements());
}

}  // namespace

void MakeEmptySequence(Slot& sequence, DType dtype) {
  sequence.Clear();
  sequence.kind = Slot::Kind::kSequence;
  sequence.dtype = dtype;
  sequence.bytes = 0;
}

absl::Status ReserveUnique(Memories& memory, Slot& sequence, Room room) {
  const absl::Span<const Slot> elements = sequence.elements();
  const int64_t length = std::ssize(elements);
  const int64_t before = sequence.block ? sequence.block->first_element : 0;
  const int64_t after = sequence.bytes / int64_t{sizeof(Slot)} - before - length;
  if (before >= room.before && after >= room.after && (sequence.block.unique() || !sequence.block))
    return absl::OkStatus();

  // A sequence that is growing gets room in proportion, so it is moved only now and then.
  const int64_t spare = room.before + room.after > 0 ? length / 2 : 0;
  const int64_t bytes = (room.before + length + room.after + 2 * spare) * int64_t{sizeof(Slot)};
  Block* block = memory.host().Acquire(bytes);
  if (block == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot allocate a sequence of ", room.before + length + room.after,
                     " tensors: ", memory.host().ExplainRefusal(bytes)));
  }
  block->first_element = room.before + spare;
  block->elements = length;
  std::ranges::uninitialized_copy(elements, Slot::ElementsOf(*block));
  sequence.Own(Slot::Kind::kSequence, block);
  return absl::OkStatus();
}

absl::Status CheckPosition(const Slot& sequence, int64_t position, bool may_be_end) {
  const int64_t length = std::ssize(sequence.elements());
  if (position >= 0 && position < length + (may_be_end ? 1 : 0)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("position ", position, " is out of range for a sequence of length ", length));
}

absl::Status InsertElement(Memories& memory, Slot& sequence, const Slot& tensor, int64_t position) {
  LIMBER_RETURN_IF_ERROR(CheckPosition(sequence, position, /*may_be_end=*/true));
  if (tensor.dtype != sequence.dtype) {
    return absl::InvalidArgumentError(
        absl::StrCat("expected a tensor of ", Name(sequence.dtype), ", got ", Describe(tensor)));
  }
  const bool at_front = IsNearerFront(sequence, position);
  LIMBER_RETURN_IF_ERROR(
      ReserveUnique(memory, sequence, at_front ? Room{.before = 1} : Room{.after = 1}));
  if (at_front) --sequence.block->first_element;
  ++sequence.block->elements;
  const absl::Span<Slot> all = sequence.elements();
  if (at_front) {
    std::rotate(std::construct_at(all.begin(), tensor), &all[1], all.begin() + position + 1);
  } else {
    std::rotate(all.begin() + position, std::construct_at(&all.back(), tensor), all.end());
  }
  return absl::OkStatus();
}

absl::Status EraseElement(Memories& memory, Slot& sequence, int64_t position) {
  LIMBER_RETURN_IF_ERROR(CheckPosition(sequence, position, /*may_be_end=*/false));
  LIMBER_RETURN_IF_ERROR(ReserveUnique(memory, sequence));
  const absl::Span<Slot> all = sequence.elements();
  Slot* const erased = &all[position];
  if (IsNearerFront(sequence, position)) {
    std::move_backward(all.begin(), erased, erased + 1);
    std::destroy_at(all.begin());
    ++sequence.block->first_element;
  } else {
    std::destroy_at(std::move(erased + 1, all.end(), erased));
  }
  --sequence.block->elements;
  return absl::OkStatus();
}

absl::Status Concatenate(Memories& memory, const Slot& sequence, int64_t axis, bool is_new_axis,
                         Slot& result) {
  const absl::Span<const Slot> parts = sequence.elements();
  if (parts.empty()) {
    return absl::InvalidArgumentError("expected tensors to join, got an empty sequence");
  }
  const int64_t rank = std::ssize(parts[0].shape.span()) + (is_new_axis ? 1 : 0);
  if (axis < -rank || axis >= rank) {
    return absl::InvalidArgumentError(
        absl::StrCat("axis ", axis, " is out of range for joining ", Describe(parts[0])));
  }
  if (axis < 0) axis += rank;
  LIMBER_ASSIGN_OR_RETURN(const Sizes shape, JoinedShape(parts, axis, is_new_axis));
  LIMBER_RETURN_IF_ERROR(TensorByteSize(parts[0].dtype, shape).status());
  Slot joined{.dtype = parts[0].dtype, .device = parts.back().device};
  joined.shape.Assign(shape);
  LIMBER_RETURN_IF_ERROR(AllocateElements(memory, joined));

  if (joined.bytes > 0) {
    int64_t rows = 1;
    for (int64_t outer = 0; outer < axis; ++outer) rows *= shape[outer];
    const int64_t joined_width = joined.bytes / rows;
    int64_t column = 0;
    for (const Slot& part : parts) {
      const int64_t width = part.bytes / rows;
      LIMBER_RETURN_IF_ERROR(
          memory.CopyRows(joined.place(column, joined_width), part.place(0, width), width, rows));
      column += width;
    }
  }
  result = std::move(joined);
  return absl::OkStatus();
}

}  // namespace limber::vm
