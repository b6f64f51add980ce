#include "vm/slot.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/abi.h"
#include "vm/byte_size.h"

namespace limber::vm {

void BlockRef::Recycle(Block* block) {
  if (block->elements > 0) [[unlikely]] {
    std::ranges::destroy(Slot::ElementsOf(*block));
    block->elements = 0;
  }
  block->allocator->Release(block);
}

void Slot::Borrow(TensorView tensor, int64_t tensor_bytes) {
  alignas(abi::kAlignment) static constinit std::byte no_elements[abi::kAlignment] = {};
  kind = Kind::kTensor;
  dtype = tensor.dtype;
  device = tensor.device;
  data = tensor_bytes == 0 ? no_elements : static_cast<std::byte*>(const_cast<void*>(tensor.data));
  bytes = tensor_bytes;
  shape.Assign(tensor.shape);
  block = BlockRef();
}

std::string Describe(const Slot& slot) {
  switch (slot.kind) {
    case Slot::Kind::kTensor: return DescribeTensor(slot.dtype, slot.shape.span());
    case Slot::Kind::kStorage: return absl::StrCat("a storage of ", slot.bytes, " bytes");
    case Slot::Kind::kSequence: return absl::StrCat("a sequence of ", Name(slot.dtype));
    case Slot::Kind::kNothing: break;
  }
  return "nothing";
}

absl::Status AllocationError(const Allocator& allocator, DType dtype,
                             absl::Span<const int64_t> shape, int64_t bytes) {
  LIMBER_RETURN_IF_ERROR(TensorByteSize(dtype, shape).status());
  return absl::ResourceExhaustedError(absl::StrCat("cannot allocate ", DescribeTensor(dtype, shape),
                                                   ": ", allocator.ExplainRefusal(bytes)));
}

absl::Status AllocateElements(Memories& memory, Slot& tensor) {
  const int64_t bytes = ByteSizeOrNegative(tensor.dtype, tensor.shape.span());
  Allocator& allocator = memory.On(tensor.device);
  Block* block = allocator.Acquire(bytes);
  if (block == nullptr) [[unlikely]] {
    return AllocationError(allocator, tensor.dtype, tensor.shape.span(), bytes);
  }
  tensor.Own(Slot::Kind::kTensor, block);
  return absl::OkStatus();
}

absl::Status CopyElements(Memories& memory, Slot& tensor, std::optional<Device> device) {
  const Slot source = tensor;
  tensor.device = device.value_or(source.device);
  LIMBER_RETURN_IF_ERROR(AllocateElements(memory, tensor));
  return memory.CopyRows(tensor.place(), source.place(), source.bytes);
}

absl::Status Isolate(Memories& memory, Slot& tensor) {
  if (tensor.block.unique() && tensor.bytes >= tensor.block->bytes / 2) return absl::OkStatus();
  return CopyElements(memory, tensor);
}

absl::Status About(std::string_view subject, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(subject, ": ", status.message())};
}

}  // namespace limber::vm
