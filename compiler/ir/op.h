#pragma once

#include <cstdint>
#include <string_view>

#include "base/dtype.h"
#include "kernels/abi.h"

namespace limber {

// The operations on scalars: name, text, number of operands, and rough cost in vector instructions.
// Integers wrap around. Floats follow IEEE 754 exactly, with no reassociation except within Reduce.
#define LIMBER_SCALAR_OPS(X)                                                                \
  X(Negate, "negate", 1, 1)                                                                 \
  X(Abs, "abs", 1, 1)                                                                       \
  X(Not, "not", 1, 1) /* of a bool, or of each bit */                                       \
  X(Floor, "floor", 1, 1)                                                                   \
  X(Ceil, "ceil", 1, 1)                                                                     \
  X(Round, "round", 1, 1) /* ties go to even */                                             \
  X(Sqrt, "sqrt", 1, 5)                                                                     \
  X(Cast, "cast", 1, 1)                                                                     \
  X(Bitcast, "bitcast", 1, 0)                                                               \
  X(Add, "add", 2, 1)                                                                       \
  X(Subtract, "subtract", 2, 1)                                                             \
  X(Multiply, "multiply", 2, 1)                                                             \
  X(Divide, "divide", 2, 4)       /* integers round toward 0; a divisor of 0 never traps */ \
  X(Remainder, "remainder", 2, 8) /* of integers, with the dividend's sign */               \
  X(Minimum, "minimum", 2, 1)     /* NaN if either is */                                    \
  X(Maximum, "maximum", 2, 1)                                                               \
  X(And, "and", 2, 1)                                                                       \
  X(Or, "or", 2, 1)                                                                         \
  X(Xor, "xor", 2, 1)                                                                       \
  X(ShiftLeft, "shift_left", 2, 1)   /* a count outside [0, width) shifts every bit out */  \
  X(ShiftRight, "shift_right", 2, 1) /* keeps the sign of a signed type */                  \
  X(Less, "less", 2, 1)                                                                     \
  X(LessEqual, "less_equal", 2, 1)                                                          \
  X(Equal, "equal", 2, 1)                                                                   \
  X(MultiplyAdd, "multiply_add", 3, 1) /* of floats, rounded once */                        \
  X(Select, "select", 3, 1)                                                                 \
  X(If, "if", 3, 1) /* a Select whose other side is not evaluated, so need not be valid */

enum class Op : uint8_t {
  kConstant,
  kSize,    // a Dim, as an int64 or a bool
  kLoad,    // an element of a tensor; the operands are its index
  kTile,    // in a hook, the element that the tuned routine has computed
  kReduce,  // combines its operand over a loop variable
  kFault,   // reports bad data, quoting its operands, and gives 0
  kMath,    // a function of the C library
#define LIMBER_SCALAR_OP(name, ...) k##name,
  LIMBER_SCALAR_OPS(LIMBER_SCALAR_OP)
#undef LIMBER_SCALAR_OP
};

struct ScalarOpInfo {
  Op op;
  std::string_view name;
  int arity;
  int cost;
};

inline constexpr ScalarOpInfo kScalarOps[] = {
#define LIMBER_SCALAR_OP(name, text, arity, cost) {Op::k##name, text, arity, cost},
    LIMBER_SCALAR_OPS(LIMBER_SCALAR_OP)
#undef LIMBER_SCALAR_OP
};

constexpr bool IsScalarOp(Op op) { return op >= kScalarOps[0].op; }
constexpr const ScalarOpInfo& Info(Op op) {
  return kScalarOps[static_cast<int>(op) - static_cast<int>(kScalarOps[0].op)];
}

// Numbered as in abi::MathTable.
enum class Math : uint8_t {
#define LIMBER_MATH_FUNCTION(name, arity) name,
  LIMBER_MATH_FUNCTIONS(LIMBER_MATH_FUNCTION)
#undef LIMBER_MATH_FUNCTION
};

inline constexpr std::string_view kMathNames[] = {
#define LIMBER_MATH_FUNCTION(name, arity) #name,
    LIMBER_MATH_FUNCTIONS(LIMBER_MATH_FUNCTION)
#undef LIMBER_MATH_FUNCTION
};

// The type that arithmetic on `dtype` is done in: narrow types are only stored, moved and cast.
constexpr DType ComputeType(DType dtype) {
  if (IsFloat(dtype)) return dtype == DType::kFloat64 ? dtype : DType::kFloat32;
  if (Info(dtype).bits >= 8) return dtype;
  return IsSigned(dtype) ? DType::kInt8 : DType::kUInt8;
}

}  // namespace limber
