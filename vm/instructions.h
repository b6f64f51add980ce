#pragma once

#include <cstdint>

#include "absl/types/span.h"

namespace limber::vm {

// What a register holds. A value is a tensor, a sequence, a storage, or nothing; a size is an
// int64.
struct Value;
struct Size;

// An operand is one word, and a list is its length and then its elements.
template <typename Tag>
struct Operand {
  uint32_t word;
};
template <typename Element>
struct List : absl::Span<const Element> {
  using absl::Span<const Element>::Span;
};

template <typename Register>
struct In : Operand<Register> {};
template <typename Register>
struct Out : Operand<Register> {};
template <typename Register>
struct InOut : Operand<Register> {};

using Label = Operand<struct LabelTag>;  // an offset in words
using Number = Operand<struct NumberTag>;
using ElementType = Operand<struct ElementTypeTag>;
using DeviceId = Operand<struct DeviceTag>;
using InputId = Operand<struct InputTag>;
using OutputId = Operand<struct OutputTag>;
using StateId = Operand<struct StateTag>;
using ConstantId = Operand<struct ConstantTag>;
using ShapeFunctionId = Operand<struct ShapeFunctionTag>;
using CallSiteId = Operand<struct CallSiteTag>;
using StringOperationId = Operand<struct StringOperationTag>;
using OriginId = Operand<struct OriginTag>;
using Values = List<In<Value>>;
using Sizes = List<In<Size>>;

// The instruction set. An instruction is its number and then its operands, in this order.
// Saved programs contain these numbers: append, never reuse.
// clang-format off
#define LIMBER_INSTRUCTIONS(X)                                                                     \
  /* Fails unless the input fits its port, and agrees with the earlier ones on shared symbols. */  \
  X(1, CheckInput, InputId)                                                                        \
  X(2, LoadConstant, Out<Value>, ConstantId)                                                       \
  X(3, LoadNothing, Out<Value>)                                                                    \
  X(4, Share, Out<Value>, In<Value>)                 /* both now hold the value */                 \
  X(5, Move, Out<Value>, InOut<Value>)               /* the source is left with nothing */         \
  X(6, Free, InOut<Value>)                                                                         \
  /* results = function(arguments) */                                                              \
  X(7, CallShape, ShapeFunctionId, Sizes, List<Out<Size>>)                                         \
  X(8, CopySize, Out<Size>, In<Size>)                                                              \
  X(9, ReadExtent, Out<Size>, In<Value>, Number)     /* size = tensor.shape[axis] */               \
  X(10, ReadScalar, Out<Size>, In<Value>)            /* size = the one int64 of the tensor */      \
  X(11, IsPresent, Out<Size>, In<Value>)             /* 0 if the value is nothing, else 1 */       \
  /* The next number of the session's repeatable (1) or unpredictable (0) stream. */               \
  X(12, DrawSeed, Out<Size>, Number)                                                               \
  X(13, AllocateStorage, Out<Value>, In<Size>, DeviceId) /* of that many bytes */                  \
  /* tensor = storage[offset...], with this type and shape */                                      \
  X(14, CarveTensor, Out<Value>, In<Value>, In<Size>, ElementType, Sizes, OriginId)                \
  /* A tensor with storage of its own; for an output, that may be the caller's buffer. */          \
  X(15, AllocateTensor, Out<Value>, ElementType, Sizes, OriginId, DeviceId)                        \
  X(16, AllocateOutput, Out<Value>, OutputId, ElementType, Sizes, OriginId, DeviceId)              \
  X(17, Reshape, Out<Value>, In<Value>, Sizes)       /* the same elements in another shape */      \
  /* Copies the tensor unless this register alone holds it, so that a kernel may update it. */     \
  X(18, MakeUnique, InOut<Value>, OriginId)                                                        \
  /* kernel(buffers, sizes); then, for the profiler, its floating-point operations and bytes */    \
  X(19, InvokeKernel, CallSiteId, Values, Sizes, In<Size>, In<Size>)                               \
  X(20, NewSequence, Out<Value>, ElementType)                                                      \
  X(21, SequenceLength, Out<Size>, In<Value>)                                                      \
  X(22, SequenceAt, Out<Value>, In<Value>, In<Size>) /* positions count from 0 */                  \
  /* These two change the sequence in place if this register alone holds it. */                    \
  X(23, SequenceInsert, InOut<Value>, In<Value>, In<Size>, OriginId)                               \
  X(24, SequenceErase, InOut<Value>, In<Size>)                                                     \
  /* Joins a sequence's tensors along an axis, which is a new one if the second number is 1. */    \
  X(25, Concatenate, Out<Value>, In<Value>, Number, Number, OriginId)                              \
  X(26, Jump, Label)                                                                               \
  X(27, JumpIfZero, In<Size>, Label)                                                               \
  /* The outputs, then the last values of the inputs that are written, then the next states. */    \
  X(28, Return, Values)                                                                            \
  /* What the session kept, or the initial value. Fails unless it agrees with the inputs. */       \
  X(29, LoadState, Out<Value>, StateId)                                                            \
  /* The tensor with its first axis this long, in the same memory if what follows it is free. */   \
  X(30, Extend, Out<Value>, In<Value>, In<Size>, OriginId)                                         \
  /* Every axis of every output, or -1 where data decides. A query for shapes ends here. */        \
  X(31, PredictShapes, Sizes)                                                                      \
  /* A copy of the tensor on that device, or the tensor itself if it is there already. */          \
  X(32, Transfer, Out<Value>, In<Value>, DeviceId, OriginId)                                       \
  /* Jumps if the inputs and states checked so far disagree on a symbol that may differ. */        \
  X(33, JumpIfSizesDiffer, Label)                                                                  \
  /* results = operation(operands), on the CPU. The first result has this type. */                 \
  X(34, CallStrings, List<Out<Value>>, StringOperationId, Values, ElementType, OriginId)
// clang-format on

enum class Opcode : uint32_t {
#define LIMBER_INSTRUCTION(number, name, ...) k##name = number,
  LIMBER_INSTRUCTIONS(LIMBER_INSTRUCTION)
#undef LIMBER_INSTRUCTION
};

}  // namespace limber::vm
