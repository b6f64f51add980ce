#include "vm/outputs.h"

#include <algorithm>
#include <string>
#include <variant>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "vm/byte_size.h"
#include "vm/cuda/queue.h"
#include "vm/overlap.h"
#include "vm/sequence.h"

namespace limber::vm {
namespace {

std::string Subject(const Port& port) { return absl::StrCat("output '", port.name, "'"); }

absl::Status WrongBuffer(std::string_view expected, const Tensor& buffer) {
  return absl::InvalidArgumentError(absl::StrCat("expected a buffer of ", expected, ", got ",
                                                 DescribeTensor(buffer.dtype(), buffer.shape())));
}

bool OverlapsAny(TensorView buffer, absl::Span<const ValueView> inputs) {
  return std::ranges::any_of(inputs,
                             [&](const ValueView& input) { return OverlapsValue(buffer, input); });
}

bool Fits(const Port& port, const Slot& result) {
  if (result.kind == Slot::Kind::kNothing) return port.is_optional;
  return result.kind == (port.is_sequence ? Slot::Kind::kSequence : Slot::Kind::kTensor) &&
         result.dtype == port.dtype;
}

}  // namespace

const Tensor* Outputs::buffer(size_t output) const {
  if (output >= buffers_.size()) return nullptr;
  const std::optional<Tensor>& given = buffers_[output];
  return given ? &*given : nullptr;
}

absl::Status Outputs::Bind(absl::Span<const std::optional<Tensor>> buffers,
                           absl::Span<const ValueView> inputs, const Memories& memory) {
  if (buffers.size() > ports_.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("expected at most ", ports_.size(), " output buffers, got ", buffers.size()));
  }
  buffers_ = buffers;
  for (size_t output = 0; output < buffers.size(); ++output) {
    const Tensor* given = buffer(output);
    if (given == nullptr) continue;
    const absl::Status status =
        memory.Has(given->device())
            ? CheckBuffer(output)
            : absl::InvalidArgumentError(
                  "its buffer is on the GPU, but the model was compiled for the CPU");
    if (!status.ok()) return About(Subject(ports_[output]), status);
    writable_[output] =
        Memories::IsAligned(given->device(), given->data(), ByteSize(given->dtype())) &&
        !OverlapsAny(given->view(), inputs);
  }
  return absl::OkStatus();
}

absl::Status Outputs::CheckBuffer(size_t output) const {
  const Port& port = ports_[output];
  const Tensor& given = *buffer(output);
  if (port.is_sequence) return absl::InvalidArgumentError("a sequence cannot be given a buffer");
  if (port.dtype == DType::kString)
    return absl::InvalidArgumentError("strings cannot be given a buffer");
  if (given.dtype() != port.dtype) return WrongBuffer(DescribeType(port), given);
  LIMBER_ASSIGN_OR_RETURN(const int64_t bytes, TensorByteSize(given.dtype(), given.shape()));
  if (bytes > 0 && given.data() == nullptr) {
    return absl::InvalidArgumentError("expected a buffer, got a null pointer");
  }
  for (size_t other = 0; other < output; ++other) {
    if (buffer(other) != nullptr && Overlaps(buffer(other)->view(), given.view())) {
      return absl::InvalidArgumentError(
          absl::StrCat("its buffer overlaps that of ", Subject(ports_[other])));
    }
  }
  return absl::OkStatus();
}

bool Outputs::PlaceInBuffer(uint32_t output, Slot& tensor) {
  const Tensor* given = buffer(output);
  if (given == nullptr || !writable_[output] || given->dtype() != tensor.dtype ||
      given->device() != tensor.device)
    return false;
  // The shapes are compared at the end, since a Reshape may come first.
  const int64_t bytes = ByteSizeOrNegative(tensor.dtype, tensor.shape.span());
  if (bytes != given->byte_size() || bytes == 0) return false;
  writable_[output] = false;
  tensor.Clear();
  tensor.kind = Slot::Kind::kTensor;
  tensor.data = static_cast<std::byte*>(given->data());
  tensor.bytes = bytes;
  return true;
}

absl::Status Outputs::Collect(Memories& memory, Device device, std::vector<OwnedValue>& values) {
  values.resize(ports_.size());
  for (size_t output = 0; output < ports_.size(); ++output) {
    const absl::Status status = Export(output, memory, device, values[output]);
    if (!status.ok()) return About(Subject(ports_[output]), status);
  }
  // Only now, when no result lies in an input or in another's buffer, may buffers be written.
  for (size_t output = 0; output < buffers_.size(); ++output) {
    const Slot& result = results_[output];
    if (buffer(output) != nullptr && result.bytes > 0 && result.data != buffer(output)->data()) {
      const Place to = {buffer(output)->device(), static_cast<std::byte*>(buffer(output)->data())};
      // The buffer may be a pinned input that the GPU has yet to read.
      if (to.device == Device::kCpu && memory.queue() != nullptr)
        LIMBER_RETURN_IF_ERROR(memory.queue()->Wait());
      LIMBER_RETURN_IF_ERROR(memory.CopyWhole(to, result.place(), result.bytes));
    }
  }
  return absl::OkStatus();
}

absl::Status Outputs::Export(size_t output, Memories& memory, Device device, OwnedValue& value) {
  Slot& result = results_[output];
  if (!Fits(ports_[output], result)) {
    return absl::InvalidArgumentError(absl::StrCat("expected ", DescribeType(ports_[output]),
                                                   ", but the model gave ", Describe(result)));
  }
  if (const Tensor* given = buffer(output)) {
    if (result.kind != Slot::Kind::kTensor || result.shape.span() != given->shape()) {
      return WrongBuffer(Describe(result), *given);
    }
    value = *given;
    if (result.block || result.data == given->data()) return absl::OkStatus();
    return CopyElements(memory, result);
  }

  if (result.kind == Slot::Kind::kTensor) {
    LIMBER_ASSIGN_OR_RETURN(value, HandOver(memory, result, device));
  } else if (result.kind == Slot::Kind::kSequence) {
    LIMBER_RETURN_IF_ERROR(ReserveUnique(memory, result));
    Sequence& tensors = value.emplace<Sequence>();
    tensors.reserve(result.elements().size());
    for (Slot& element : result.elements()) {
      LIMBER_ASSIGN_OR_RETURN(Tensor tensor, HandOver(memory, element, device));
      tensors.push_back(std::move(tensor));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Outputs::HandOver(Memories& memory, Slot& tensor, Device device) const {
  const bool has_strings = tensor.dtype == DType::kString;
  if (has_strings) device = Device::kCpu;
  LIMBER_RETURN_IF_ERROR(tensor.device == device ? Isolate(memory, tensor)
                                                 : CopyElements(memory, tensor, device));
  std::shared_ptr<const Strings> strings;
  if (has_strings) [[unlikely]] {
    LIMBER_ASSIGN_OR_RETURN(strings, strings_.Export(tensor));
  }
  return Tensor(tensor.dtype, tensor.shape.span(), tensor.data,
                memory.On(device).HandOver(tensor.block.release()), device, std::move(strings));
}

void Outputs::Clear() {
  for (Slot& result : results_) result.Clear();
}

}  // namespace limber::vm
