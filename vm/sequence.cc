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

}  // namespace

void MakeEmptySequence(Slot& sequence, DType dtype) {
  sequence.Clear();
  sequence.kind = Slot::Kind::kSequence;
  sequence.dtype = dtype;
  sequence.bytes = 0;
}

absl::Status ReserveUnique(Memories& memory, Slot& sequence, int64_t length) {
  const int64_t needed = length * int64_t{sizeof(Slot)};
  const bool fits = needed <= sequence.bytes;
  if (fits && (sequence.block.unique() || !sequence.block)) return absl::OkStatus();
  const int64_t bytes = fits ? sequence.bytes : std::max(needed, 2 * sequence.bytes);
  Block* block = memory.host().Acquire(bytes);
  if (block == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot allocate a sequence of ", length,
                     " tensors: ", memory.host().ExplainRefusal(bytes)));
  }
  const absl::Span<const Slot> elements = sequence.elements();
  std::uninitialized_copy(elements.begin(), elements.end(),
                          reinterpret_cast<Slot*>(block->memory.get()));
  block->elements = std::ssize(elements);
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
  LIMBER_RETURN_IF_ERROR(ReserveUnique(memory, sequence, std::ssize(sequence.elements()) + 1));
  Slot* last = std::construct_at(sequence.elements().end(), tensor);
  ++sequence.block->elements;
  std::rotate(sequence.elements().begin() + position, last, last + 1);
  return absl::OkStatus();
}

absl::Status EraseElement(Memories& memory, Slot& sequence, int64_t position) {
  LIMBER_RETURN_IF_ERROR(CheckPosition(sequence, position, /*may_be_end=*/false));
  LIMBER_RETURN_IF_ERROR(ReserveUnique(memory, sequence, std::ssize(sequence.elements())));
  const absl::Span<Slot> rest = sequence.elements().subspan(position);
  std::destroy_at(std::move(rest.begin() + 1, rest.end(), rest.begin()));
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
