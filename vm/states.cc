#include "vm/states.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "vm/byte_size.h"
#include "vm/context_state.h"

namespace limber::vm {
namespace {

std::string Subject(const Port& port) { return absl::StrCat("state '", port.name, "'"); }

void SetExtent(Slot& tensor, int axis, int64_t extent) {
  tensor.shape.Reset(tensor.shape.span().size())[axis] = extent;
  tensor.bytes = ByteSizeOrNegative(tensor.dtype, tensor.shape.span());
}

bool StartsItsBlock(const Slot& tensor) {
  return tensor.block && tensor.data == tensor.block->memory.get();
}

// Replaces a tensor by `count` of its slices along `axis`, of which the i-th is slice source(i).
absl::Status PickSlices(Memories& memory, Slot& tensor, int axis, int64_t count, auto source) {
  const Slot whole = tensor;
  SetExtent(tensor, axis, count);
  LIMBER_RETURN_IF_ERROR(AllocateElements(memory, tensor));
  if (tensor.bytes == 0) return absl::OkStatus();
  const absl::Span<const int64_t> shape = whole.shape.span();
  const int64_t slice = ByteSizeOrNegative(whole.dtype, shape.subspan(axis + 1));
  for (int64_t i = 0; i < count; ++i) {
    LIMBER_RETURN_IF_ERROR(memory.CopyRows(tensor.place(i * slice, count * slice),
                                           whole.place(source(i) * slice, shape[axis] * slice),
                                           slice, tensor.bytes / (count * slice)));
  }
  return absl::OkStatus();
}

}  // namespace

States::States(const Executable& program, Memories& memory)
    : program_(program),
      memory_(memory),
      kept_(program.states.size()),
      next_(program.states.size()) {}

void States::Adopt(StateContents& contents) {
  kept_.swap(contents.tensors);
  context_sources_.swap(contents.context_sources);
  for (Slot& tensor : kept_) {
    if (tensor.block && tensor.block->allocator == nullptr)
      memory_.On(tensor.device).Adopt(*tensor.block);
  }
}

void States::Park(StateContents& contents) {
  for (Slot& tensor : kept_) {
    if (tensor.block && tensor.block->allocator != nullptr)
      memory_.On(tensor.device).Park(*tensor.block);
  }
  kept_.swap(contents.tensors);
  context_sources_.swap(contents.context_sources);
}

absl::Status States::Load(uint32_t state, Inputs& inputs, Slot& tensor) {
  tensor = kept_[state];
  if (tensor.kind == Slot::Kind::kNothing) {
    const absl::Status status = MakeInitial(state, inputs, tensor);
    if (!status.ok()) return About(Subject(program_.states[state]), status);
  }
  return inputs.CheckState(program_.states[state], tensor.view());
}

absl::Status States::MakeInitial(uint32_t state, const Inputs& inputs, Slot& tensor) {
  const format::StateT& table = *program_.image.contents.states[state];
  if (table.initial >= 0) {
    tensor = program_.constants[table.initial];
    return absl::OkStatus();
  }
  const Port& port = program_.states[state];
  tensor.dtype = port.dtype;
  tensor.device = Device::kCpu;
  int64_t* const shape = tensor.shape.Reset(port.axes.size());
  for (int axis = 0; axis < std::ssize(port.axes); ++axis) {
    shape[axis] =
        axis == table.length_axis ? 0 : std::max<int64_t>(inputs.SizeOf(port.axes[axis]), 0);
  }
  LIMBER_RETURN_IF_ERROR(AllocateElements(memory_, tensor));
  std::memset(tensor.data, 0, tensor.bytes);
  return absl::OkStatus();
}

bool States::IsContext(size_t state) const {
  return program_.image.contents.states[state]->length_axis == kContext;
}

absl::Status States::SecureNext() {
  for (size_t state = 0; state < next_.size(); ++state) {
    const Port& port = program_.states[state];
    Slot& tensor = next_[state];
    if (tensor.kind != Slot::Kind::kTensor || tensor.shape.span().size() != port.axes.size()) {
      return absl::InvalidArgumentError(absl::StrCat(Subject(port), ": expected ",
                                                     DescribeType(port), ", but the model gave ",
                                                     Describe(tensor)));
    }
    const bool stays_in_place = kept_[state].block && tensor.data == kept_[state].data;
    if (!stays_in_place && IsContext(state)) context_sources_.clear();
    const absl::Status status = stays_in_place ? absl::OkStatus() : Isolate(memory_, tensor);
    if (!status.ok()) return About(Subject(port), status);
  }
  return absl::OkStatus();
}

void States::Commit() {
  kept_.swap(next_);
  DropNext();
}

void States::DropNext() {
  for (Slot& tensor : next_) tensor.Clear();
  // What a failed run appended, or a truncation cut off, is free for the next Extend.
  for (Slot& tensor : kept_) {
    if (StartsItsBlock(tensor) && tensor.block.unique())
      memory_.On(tensor.device).Resize(*tensor.block, tensor.bytes);
  }
}

int64_t States::length() const {
  int64_t longest = 0;
  for (size_t state = 0; state < kept_.size(); ++state) {
    const int axis = program_.image.contents.states[state]->length_axis;
    if (axis >= 0 && kept_[state].kind == Slot::Kind::kTensor) {
      longest = std::max(longest, kept_[state].shape.span()[axis]);
    }
  }
  return longest;
}

void States::Reset() {
  for (Slot& tensor : kept_) tensor.Clear();
}

absl::Status States::ChangeEach(int32_t format::StateT::* axis, std::string_view axis_name,
                                auto change) {
  const absl::Cleanup drop = [&] { DropNext(); };
  for (size_t state = 0; state < kept_.size(); ++state) {
    const int number = *program_.image.contents.states[state].*axis;
    absl::Status status;
    if (number == kContext) {
      next_[state] = kept_[state];
    } else if (number < 0) {
      status = absl::FailedPreconditionError(absl::StrCat("it has no ", axis_name, " axis"));
    } else if (kept_[state].kind == Slot::Kind::kTensor) {
      status = change(state, next_[state] = kept_[state], number);
    }
    if (!status.ok()) return About(Subject(program_.states[state]), status);
  }
  Commit();
  return absl::OkStatus();
}

absl::Status States::Truncate(int64_t length) {
  if (length < 0 || length > this->length()) {
    return absl::InvalidArgumentError(
        absl::StrCat("expected a length from 0 to the state's ", this->length(), ", got ", length));
  }
  auto cut = [&](size_t, Slot& tensor, int axis) {
    const int64_t kept = std::min(length, tensor.shape.span()[axis]);
    if (axis > 0) return PickSlices(memory_, tensor, axis, kept, std::identity());
    SetExtent(tensor, axis, kept);
    return absl::OkStatus();
  };
  return ChangeEach(&format::StateT::length_axis, "length", cut);
}

absl::Status States::Reorder(absl::Span<const int64_t> batches) {
  std::vector<int64_t> sources(batches.begin(), batches.end());
  for (int64_t& source : sources) {
    if (source >= 0 && source < std::ssize(context_sources_)) source = context_sources_[source];
  }
  auto pick = [&](size_t state, Slot& tensor, int axis) {
    const Port::Axis& declared = program_.states[state].axes[axis];
    const int64_t extent = tensor.shape.span()[axis];
    if (declared.size >= 0 && declared.size != std::ssize(batches)) {
      return absl::InvalidArgumentError(
          absl::StrCat("expected ", declared.size, " batch indices, got ", batches.size()));
    }
    for (const int64_t batch : batches) {
      if (batch >= 0 && batch < extent) continue;
      return absl::InvalidArgumentError(
          absl::StrCat("index ", batch, " is out of range for a batch of ", extent));
    }
    // The beams of one input share their context, so beam search copies it only once.
    if (IsContext(state) && sources == context_sources_ && extent == std::ssize(batches))
      return absl::OkStatus();
    return PickSlices(memory_, tensor, axis, std::ssize(batches),
                      [&](int64_t i) { return batches[i]; });
  };
  LIMBER_RETURN_IF_ERROR(ChangeEach(&format::StateT::batch_axis, "batch", pick));
  context_sources_ = std::move(sources);
  return absl::OkStatus();
}

absl::Status Extend(Memories& memory, Slot& tensor, int64_t length) {
  const Slot shorter = tensor;
  SetExtent(tensor, 0, length);
  // If the block is longer, another tensor has been extended into it.
  if (tensor.bytes >= shorter.bytes && StartsItsBlock(tensor) &&
      shorter.bytes == tensor.block->bytes &&
      memory.On(tensor.device).Resize(*tensor.block, tensor.bytes)) {
    return absl::OkStatus();
  }
  // Capacities are powers of two, so a tensor that keeps growing is copied only now and then.
  LIMBER_RETURN_IF_ERROR(AllocateElements(memory, tensor));
  return memory.CopyRows(tensor.place(), shorter.place(), std::min(shorter.bytes, tensor.bytes));
}

}  // namespace limber::vm
