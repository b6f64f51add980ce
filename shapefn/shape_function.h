#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"

namespace limber {

// The operations of a shape function: number, name, and how many of the slots a, b and c it reads.
// Saved programs contain these numbers: append, never reuse.
#define LIMBER_SHAPE_OPCODES(X)                                                         \
  X(1, Add, 2)                 /* a + b; overflow fails */                              \
  X(2, Subtract, 2)            /* a - b; overflow fails */                              \
  X(3, Multiply, 2)            /* a * b; overflow fails */                              \
  X(4, FloorDivide, 2)         /* a / b rounded down, or 0 if b is 0; overflow fails */ \
  X(5, Modulo, 2)              /* a - b * FloorDivide(a, b) */                          \
  X(6, Minimum, 2)             /* the lesser of a and b */                              \
  X(7, Maximum, 2)             /* the greater of a and b */                             \
  X(8, Less, 2)                /* a < b, as 0 or 1 */                                   \
  X(9, Equal, 2)               /* a == b, as 0 or 1 */                                  \
  X(10, Select, 3)             /* a != 0 ? b : c */                                     \
  X(11, AddSaturating, 2)      /* a + b, clamped to int64 */                            \
  X(12, MultiplySaturating, 2) /* a * b, clamped to int64 */                            \
  X(13, Require, 1) /* fails if a is 0; its message quotes the slots quoted[b] to quoted[c - 1] */

enum class ShapeOpcode : uint32_t {
#define LIMBER_SHAPE_OPCODE(number, name, arity) k##name = number,
  LIMBER_SHAPE_OPCODES(LIMBER_SHAPE_OPCODE)
#undef LIMBER_SHAPE_OPCODE
};

std::string_view Name(ShapeOpcode opcode);

// Saved programs hold these as they lie in memory.
struct ShapeOperation {
  ShapeOpcode opcode;
  uint32_t a;
  uint32_t b;
  uint32_t c;
  uint32_t blame;  // a message for Require, and the origin of any other operation
};

// Straight-line, single-assignment int64 code. Its slots are its arguments, then its constants,
// then the value of each operation in turn.
struct ShapeFunction {
  uint32_t argument_count;
  absl::Span<const int64_t> constants;
  absl::Span<const ShapeOperation> operations;
  absl::Span<const uint32_t> quoted;
  absl::Span<const uint32_t> results;

  size_t slot_count() const { return argument_count + constants.size() + operations.size(); }
};

// Proves that every slot is written before it is read, and that every result is written.
absl::Status Verify(const ShapeFunction& function);

// Runs a verified function on `slots`, which has slot_count() elements and starts with the
// arguments. Returns the operation that failed, or null.
const ShapeOperation* Evaluate(const ShapeFunction& function, int64_t* slots);

// The value of one operation, or nothing if it fails.
std::optional<int64_t> Evaluate(ShapeOpcode opcode, int64_t a, int64_t b, int64_t c = 0);

}  // namespace limber
