#include "vm/written_inputs.h"

#include <variant>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "vm/overlap.h"
#include "vm/system_memory.h"

namespace limber::vm {
namespace {

// Null for a value of another kind, which the run's own checks refuse.
const TensorView* TensorAt(absl::Span<const ValueView> inputs, size_t position) {
  return position < inputs.size() ? std::get_if<TensorView>(&inputs[position]) : nullptr;
}

}  // namespace

WrittenInputs::WrittenInputs(absl::Span<const Port> inputs) : ports_(inputs) {
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (inputs[input].is_written) writes_.push_back({input});
  }
}

absl::Status WrittenInputs::Refuse(const Write& write, const auto&... reason) const {
  return absl::InvalidArgumentError(absl::StrCat("input '", ports_[write.input].name,
                                                 "': the model writes to it, but ", reason...));
}

absl::Status WrittenInputs::Check(absl::Span<const ValueView> inputs,
                                  absl::Span<const std::optional<Tensor>> output_buffers) const {
  for (const Write& write : writes_) {
    const TensorView* const tensor = TensorAt(inputs, write.input);
    if (tensor == nullptr || ByteSizeOrNegative(tensor->dtype, tensor->shape) == 0) continue;
    if (tensor->device == Device::kCpu && IsReadOnly(tensor->data))
      return Refuse(write, "its memory is read-only");
    for (size_t other = 0; other < inputs.size(); ++other) {
      if (other != write.input && OverlapsValue(*tensor, inputs[other]))
        return Refuse(write, "it shares memory with input '", ports_[other].name, "'");
    }
    for (const std::optional<Tensor>& buffer : output_buffers) {
      if (buffer && Overlaps(*tensor, buffer->view()))
        return Refuse(write, "it shares memory with the buffer of an output");
    }
  }
  return absl::OkStatus();
}

absl::Status WrittenInputs::Secure(absl::Span<const ValueView> inputs, Memories& memory) {
  for (Write& write : writes_) {
    const TensorView* const tensor = TensorAt(inputs, write.input);
    Slot& result = write.result;
    if (tensor == nullptr || result.kind != Slot::Kind::kTensor || result.dtype != tensor->dtype ||
        result.shape.span() != tensor->shape) {
      return Refuse(write, "gives it the new value ", Describe(result));
    }
    if (!result.block && result.data != tensor->data)
      LIMBER_RETURN_IF_ERROR(CopyElements(memory, result));
  }
  return absl::OkStatus();
}

absl::Status WrittenInputs::Commit(absl::Span<const ValueView> inputs, Memories& memory) {
  for (const Write& write : writes_) {
    const TensorView tensor = *TensorAt(inputs, write.input);
    if (write.result.data == tensor.data) continue;
    const Place to = {tensor.device, static_cast<std::byte*>(const_cast<void*>(tensor.data))};
    LIMBER_RETURN_IF_ERROR(memory.CopyWhole(to, write.result.place(), write.result.bytes));
  }
  return absl::OkStatus();
}

void WrittenInputs::Clear() {
  for (Write& write : writes_) write.result.Clear();
}

}  // namespace limber::vm
