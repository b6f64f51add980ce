#include "vm/interpreter.h"

#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <type_traits>
#include <utility>

#include "base/status_macros.h"
#include "vm/byte_size.h"
#include "vm/cuda/queue.h"
#include "vm/decoder.h"
#include "vm/run_errors.h"
#include "vm/sequence.h"
#include "vm/string_call.h"

// A handler for each instruction: a row without one does not compile. A handler that fails may
// leave its result half made, since the run ends there. Any result may be one of the operands.
namespace limber::vm {
namespace {

using Kind = Slot::Kind;

#define LIMBER_INLINE [[gnu::always_inline]] inline

LIMBER_INLINE absl::Status ExpectTensor(Frame& frame, Operand<Value> value) {
  if (frame[value].kind == Kind::kTensor) [[likely]]
    return absl::OkStatus();
  return RegisterError(frame, value, "a tensor");
}

absl::Status ExpectSequence(Frame& frame, Operand<Value> value) {
  if (frame[value].kind == Kind::kSequence) [[likely]]
    return absl::OkStatus();
  return RegisterError(frame, value, "a sequence");
}

LIMBER_INLINE absl::Status Blame(const Frame& frame, OriginId origin, const absl::Status& status) {
  if (status.ok()) [[likely]]
    return absl::OkStatus();
  return About(frame[origin], status);
}

LIMBER_INLINE void Gather(Frame& frame, Sizes sizes, int64_t* destination) {
  const int64_t* registers = frame.sizes.data();
#pragma clang loop unroll(disable) vectorize(disable)
  for (const In<Size> size : sizes) *destination++ = registers[size.word];
}

LIMBER_INLINE void SetType(Frame& frame, Slot& tensor, ElementType type, Sizes shape,
                           Device device) {
  tensor.device = device;
  tensor.dtype = static_cast<DType>(type.word);
  Gather(frame, shape, tensor.shape.Reset(shape.size()));
}

LIMBER_INLINE Device DeviceOf(DeviceId id) { return static_cast<Device>(id.word); }

LIMBER_INLINE absl::Status CheckWatchdog(Frame& frame) {
  return frame.watchdog.ShouldStop() ? frame.watchdog.status() : absl::OkStatus();
}

// Values.

LIMBER_INLINE absl::Status Execute(op::CheckInput, Frame& frame, InputId input) {
  return frame.inputs.Check(input.word);
}

LIMBER_INLINE absl::Status Execute(op::LoadConstant, Frame& frame, Out<Value> result,
                                   ConstantId id) {
  frame[result] = frame.executable.constants[id.word];
  return absl::OkStatus();
}

LIMBER_INLINE absl::Status Execute(op::LoadNothing, Frame& frame, Out<Value> result) {
  frame[result].Clear();
  return absl::OkStatus();
}

LIMBER_INLINE absl::Status Execute(op::Share, Frame& frame, Out<Value> result, In<Value> source) {
  frame[result] = frame[source];
  return absl::OkStatus();
}

LIMBER_INLINE absl::Status Execute(op::Move, Frame& frame, Out<Value> result, InOut<Value> source) {
  if (result.word == source.word) return absl::OkStatus();
  frame[result] = std::move(frame[source]);
  frame[source].Clear();
  return absl::OkStatus();
}

LIMBER_INLINE absl::Status Execute(op::Free, Frame& frame, InOut<Value> value) {
  frame[value].Clear();
  return absl::OkStatus();
}

// Sizes.

LIMBER_INLINE absl::Status Execute(op::CallShape, Frame& frame, ShapeFunctionId id, Sizes arguments,
                                   List<Out<Size>> results) {
  const ShapeFunction& function = frame.executable.shape_functions[id.word];
  int64_t* slots = frame.shape_slots.data();
  Gather(frame, arguments, slots);
  if (const ShapeOperation* failed = Evaluate(function, slots)) [[unlikely]] {
    return ShapeFunctionError(frame, function, *failed);
  }
  for (size_t index = 0; index < results.size(); ++index) {
    frame[results[index]] = slots[function.results[index]];
  }
  return absl::OkStatus();
}

LIMBER_INLINE absl::Status Execute(op::CopySize, Frame& frame, Out<Size> result, In<Size> source) {
  frame[result] = frame[source];
  return absl::OkStatus();
}

LIMBER_INLINE absl::Status Execute(op::ReadExtent, Frame& frame, Out<Size> result, In<Value> tensor,
                                   Number axis) {
  const absl::Span<const int64_t> shape = frame[tensor].shape.span();
  if (frame[tensor].kind != Kind::kTensor || axis.word >= shape.size()) [[unlikely]] {
    return RegisterError(frame, tensor, "a tensor with more axes");
  }
  frame[result] = shape[axis.word];
  return absl::OkStatus();
}

LIMBER_INLINE absl::Status Execute(op::ReadScalar, Frame& frame, Out<Size> result,
                                   In<Value> tensor) {
  const Slot& scalar = frame[tensor];
  if (scalar.kind != Kind::kTensor || scalar.dtype != DType::kInt64 ||
      scalar.bytes != sizeof(int64_t) || scalar.device != Device::kCpu) [[unlikely]] {
    return RegisterError(frame, tensor, "one int64");
  }
  std::memcpy(&frame[result], scalar.data, sizeof(int64_t));
  return absl::OkStatus();
}

LIMBER_INLINE absl::Status Execute(op::IsPresent, Frame& frame, Out<Size> result, In<Value> value) {
  frame[result] = frame[value].kind == Kind::kNothing ? 0 : 1;
  return absl::OkStatus();
}

absl::Status Execute(op::DrawSeed, Frame& frame, Out<Size> result, Number repeatable) {
  if (repeatable.word == 0) {
    // From the system each time, so that forked processes do not share a stream.
    if (getentropy(&frame[result], sizeof(int64_t)) == 0) return absl::OkStatus();
    return absl::ErrnoToStatus(errno, "cannot draw a random seed");
  }
  uint64_t bits = ++frame.repeatable_seeds_drawn * 0x9e3779b97f4a7c15;  // SplitMix64
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  frame[result] = static_cast<int64_t>(bits ^ (bits >> 31));
  return absl::OkStatus();
}

// Memory.

LIMBER_INLINE absl::Status Execute(op::AllocateStorage, Frame& frame, Out<Value> result,
                                   In<Size> bytes, DeviceId device) {
  frame[result].Clear();
  Allocator& allocator = frame.memory.On(DeviceOf(device));
  Block* block = allocator.Acquire(frame[bytes]);
  if (block == nullptr) [[unlikely]]
    return StorageError(frame, allocator, result, frame[bytes]);
  frame[result].Own(Kind::kStorage, block);
  frame[result].device = DeviceOf(device);
  return absl::OkStatus();
}

LIMBER_INLINE absl::Status Execute(op::CarveTensor, Frame& frame, Out<Value> result,
                                   In<Value> source, In<Size> start, ElementType type, Sizes shape,
                                   OriginId origin) {
  const Slot& storage = frame[source];
  if (storage.kind != Kind::kStorage) [[unlikely]]
    return RegisterError(frame, source, "a storage");
  Slot& tensor = frame[result];
  SetType(frame, tensor, type, shape, storage.device);
  const int64_t bytes = ByteSizeOrNegative(tensor.dtype, tensor.shape.span());
  const int64_t offset = frame[start];
  if (bytes < 0 || offset < 0 || bytes > storage.bytes - offset ||
      (offset & (ByteSize(tensor.dtype) - 1)) != 0) [[unlikely]] {
    return CarveError(tensor, offset, storage.bytes, frame[origin]);
  }
  if (frame.memory.host().guards_pages()) [[unlikely]] {
    return Blame(frame, origin, AllocateElements(frame.memory, tensor));
  }
  tensor.kind = Kind::kTensor;
  tensor.data = storage.data + offset;
  tensor.bytes = bytes;
  tensor.block = storage.block;
  return absl::OkStatus();
}

LIMBER_INLINE absl::Status Execute(op::AllocateTensor, Frame& frame, Out<Value> result,
                                   ElementType type, Sizes shape, OriginId origin,
                                   DeviceId device) {
  frame[result].Clear();
  SetType(frame, frame[result], type, shape, DeviceOf(device));
  return Blame(frame, origin, AllocateElements(frame.memory, frame[result]));
}

absl::Status Execute(op::AllocateOutput, Frame& frame, Out<Value> result, OutputId output,
                     ElementType type, Sizes shape, OriginId origin, DeviceId device) {
  frame[result].Clear();
  SetType(frame, frame[result], type, shape, DeviceOf(device));
  if (!frame.memory.host().guards_pages() &&
      frame.outputs.PlaceInBuffer(output.word, frame[result])) {
    return absl::OkStatus();
  }
  return Blame(frame, origin, AllocateElements(frame.memory, frame[result]));
}

absl::Status Execute(op::Reshape, Frame& frame, Out<Value> result, In<Value> source, Sizes sizes) {
  LIMBER_RETURN_IF_ERROR(ExpectTensor(frame, source));
  int64_t extents[kMaxRank];
  Gather(frame, sizes, extents);
  const absl::Span<const int64_t> shape(extents, sizes.size());
  if (ByteSizeOrNegative(frame[source].dtype, shape) != frame[source].bytes) [[unlikely]] {
    return ReshapeError(frame[source], shape);
  }
  frame[result] = frame[source];
  frame[result].shape.Assign(shape);
  return absl::OkStatus();
}

absl::Status Execute(op::MakeUnique, Frame& frame, InOut<Value> tensor, OriginId origin) {
  LIMBER_RETURN_IF_ERROR(ExpectTensor(frame, tensor));
  if (frame[tensor].block.unique()) return absl::OkStatus();
  return Blame(frame, origin, CopyElements(frame.memory, frame[tensor]));
}

absl::Status Execute(op::Transfer, Frame& frame, Out<Value> result, In<Value> source,
                     DeviceId device, OriginId origin) {
  LIMBER_RETURN_IF_ERROR(ExpectTensor(frame, source));
  Slot& tensor = frame[result] = frame[source];
  if (tensor.device == DeviceOf(device)) return absl::OkStatus();
  return Blame(frame, origin, CopyElements(frame.memory, tensor, DeviceOf(device)));
}

// State.

absl::Status Execute(op::LoadState, Frame& frame, Out<Value> result, StateId state) {
  return frame.states.Load(state.word, frame.inputs, frame[result]);
}

absl::Status Execute(op::Extend, Frame& frame, Out<Value> result, In<Value> source, In<Size> length,
                     OriginId origin) {
  if (frame[source].kind != Kind::kTensor || frame[source].shape.span().empty()) [[unlikely]] {
    return RegisterError(frame, source, "a tensor with an axis");
  }
  return Blame(frame, origin, Extend(frame.memory, frame[result] = frame[source], frame[length]));
}

// Kernels.

// Its arguments are in the frame.
LIMBER_INLINE absl::Status Invoke(Frame& frame, CallSiteId id, size_t buffers, size_t sizes) {
  const Executable::CallSite& site = frame.executable.call_sites[id.word];
  if (site.device == Device::kCuda) {
    const format::CallSiteT& row = *frame.contents.call_sites[id.word];
    return frame.memory.queue()->Launch(row.kernel, id.word, !row.faults.empty(),
                                        {frame.kernel_buffers.data(), buffers},
                                        {frame.kernel_sizes.data(), sizes});
  }
  abi::Fault fault{};
  const abi::Launch launch{frame.kernel_buffers.data(), frame.kernel_sizes.data(), &frame.team,
                           &fault};
  site.kernel(&launch);
  if (frame.watchdog.has_stopped()) [[unlikely]]
    return frame.watchdog.status();
  if (fault.site != 0) [[unlikely]]
    return KernelError(frame, id, fault);
  return absl::OkStatus();
}

[[gnu::noinline]] absl::Status InvokeObserved(Frame& frame, CallSiteId id, size_t buffers,
                                              size_t sizes, int64_t flops, int64_t bytes) {
  const Executable::CallSite& site = frame.executable.call_sites[id.word];
  auto wait = [&] {
    return site.device == Device::kCuda ? frame.memory.queue()->Wait() : absl::OkStatus();
  };
  LIMBER_RETURN_IF_ERROR(wait());
  const auto start = std::chrono::steady_clock::now();
  absl::Status status = Invoke(frame, id, buffers, sizes);
  status.Update(wait());
  frame.options->observer({.call_site = static_cast<int>(id.word),
                           .name = site.name,
                           .origins = site.origins,
                           .start = start,
                           .duration = std::chrono::steady_clock::now() - start,
                           .flops = flops,
                           .bytes = bytes});
  return status;
}

LIMBER_INLINE absl::Status Execute(op::InvokeKernel, Frame& frame, CallSiteId id, Values buffers,
                                   Sizes sizes, In<Size> flops, In<Size> bytes) {
  LIMBER_RETURN_IF_ERROR(CheckWatchdog(frame));
  const Device device = frame.executable.call_sites[id.word].device;
  void** next_buffer = frame.kernel_buffers.data();
  for (const In<Value> buffer : buffers) {
    const Slot& slot = frame[buffer];
    if ((slot.kind != Kind::kTensor && slot.kind != Kind::kStorage) || slot.device != device)
        [[unlikely]] {
      return RegisterError(frame, buffer, "a tensor on the kernel's device");
    }
    *next_buffer++ = slot.data;
  }
  Gather(frame, sizes, frame.kernel_sizes.data());
  if (frame.options->observer) [[unlikely]] {
    return InvokeObserved(frame, id, buffers.size(), sizes.size(), frame[flops], frame[bytes]);
  }
  return Invoke(frame, id, buffers.size(), sizes.size());
}

// Sequences.

absl::Status Execute(op::NewSequence, Frame& frame, Out<Value> result, ElementType type) {
  MakeEmptySequence(frame[result], static_cast<DType>(type.word));
  return absl::OkStatus();
}

absl::Status Execute(op::SequenceLength, Frame& frame, Out<Size> result, In<Value> sequence) {
  LIMBER_RETURN_IF_ERROR(ExpectSequence(frame, sequence));
  frame[result] = std::ssize(frame[sequence].elements());
  return absl::OkStatus();
}

absl::Status Execute(op::SequenceAt, Frame& frame, Out<Value> result, In<Value> sequence,
                     In<Size> position) {
  LIMBER_RETURN_IF_ERROR(ExpectSequence(frame, sequence));
  LIMBER_RETURN_IF_ERROR(CheckPosition(frame[sequence], frame[position], /*may_be_end=*/false));
  frame[result] = frame[sequence].elements()[frame[position]];
  return absl::OkStatus();
}

absl::Status Execute(op::SequenceInsert, Frame& frame, InOut<Value> sequence, In<Value> tensor,
                     In<Size> position, OriginId origin) {
  LIMBER_RETURN_IF_ERROR(ExpectSequence(frame, sequence));
  LIMBER_RETURN_IF_ERROR(ExpectTensor(frame, tensor));
  return Blame(frame, origin,
               InsertElement(frame.memory, frame[sequence], frame[tensor], frame[position]));
}

absl::Status Execute(op::SequenceErase, Frame& frame, InOut<Value> sequence, In<Size> position) {
  LIMBER_RETURN_IF_ERROR(ExpectSequence(frame, sequence));
  return EraseElement(frame.memory, frame[sequence], frame[position]);
}

absl::Status Execute(op::Concatenate, Frame& frame, Out<Value> result, In<Value> sequence,
                     Number axis, Number is_new_axis, OriginId origin) {
  LIMBER_RETURN_IF_ERROR(ExpectSequence(frame, sequence));
  return Blame(frame, origin,
               Concatenate(frame.memory, frame[sequence], static_cast<int32_t>(axis.word),
                           is_new_axis.word != 0, frame[result]));
}

// Strings.

absl::Status Execute(op::CallStrings, Frame& frame, List<Out<Value>> results, StringOperationId id,
                     Values arguments, ElementType type, OriginId origin) {
  FewSlots operands;
  for (const In<Value> argument : arguments) {
    LIMBER_RETURN_IF_ERROR(ExpectTensor(frame, argument));
    operands.push_back(frame[argument]);
  }
  absl::StatusOr<FewSlots> made = CallStrings(frame, frame.executable.matchers[id.word], operands,
                                              static_cast<DType>(type.word));
  LIMBER_RETURN_IF_ERROR(Blame(frame, origin, made.status()));
  for (size_t i = 0; i < results.size(); ++i) frame[results[i]] = std::move((*made)[i]);
  return absl::OkStatus();
}

// Control.

LIMBER_INLINE absl::Status Execute(op::Jump, Frame& frame, Label target) {
  const uint32_t* from = std::exchange(frame.next, frame.contents.main->code.data() + target.word);
  return frame.next < from ? CheckWatchdog(frame) : absl::OkStatus();
}

LIMBER_INLINE absl::Status Execute(op::JumpIfZero, Frame& frame, In<Size> condition, Label target) {
  return frame[condition] == 0 ? Execute(op::Jump{}, frame, target) : absl::OkStatus();
}

absl::Status Execute(op::JumpIfSizesDiffer, Frame& frame, Label target) {
  return frame.inputs.sizes_differ() ? Execute(op::Jump{}, frame, target) : absl::OkStatus();
}

LIMBER_INLINE absl::Status Execute(op::PredictShapes, Frame& frame, Sizes sizes) {
  if (frame.predicted_sizes != nullptr) [[unlikely]] {
    frame.predicted_sizes->resize(sizes.size());
    Gather(frame, sizes, frame.predicted_sizes->data());
  }
  return absl::OkStatus();
}

absl::Status Execute(op::Return, Frame& frame, Values results) {
  const In<Value>* next = results.begin();
  for (size_t i = 0; i < frame.executable.outputs.size(); ++i)
    frame.outputs.result(i) = frame[*next++];
  for (size_t i = 0; i < frame.written_inputs.size(); ++i)
    frame.written_inputs.result(i) = frame[*next++];
  for (size_t i = 0; i < frame.executable.states.size(); ++i) frame.states.next(i) = frame[*next++];
  return absl::OkStatus();
}

#undef LIMBER_INLINE

}  // namespace

absl::Status Interpret(Frame& frame) {
  // `next` stays in a machine register: only instructions with a label read it back from the frame.
  const uint32_t* next = frame.contents.main->code.data();
  bool returned = false;
  auto step = [&]<typename Op, typename... Operands>(Op op, Operands... operands)
                  __attribute__((always_inline)) {
                    frame.next = next;
                    absl::Status status = Execute(op, frame, operands...);
                    if constexpr ((std::is_same_v<Operands, Label> || ...)) next = frame.next;
                    if constexpr (std::is_same_v<Op, op::Return>) returned = true;
                    if constexpr (std::is_same_v<Op, op::PredictShapes>) {
                      returned = frame.predicted_sizes != nullptr;
                    }
                    return status;
                  };
  while (!returned) LIMBER_RETURN_IF_ERROR(Decode(next, step));
  return absl::OkStatus();
}

}  // namespace limber::vm
