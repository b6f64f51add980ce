#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "base/dtype.h"
#include "compiler/ir/op.h"

namespace limber {

// A number known at compile time.
struct Scalar {
  DType dtype;
  uint64_t bits;  // a float's encoding, or an integer extended to 64 bits

  // These convert as Cast does.
  static Scalar FromInteger(DType dtype, int64_t value);
  static Scalar FromReal(DType dtype, double value);

  static Scalar Read(DType dtype, const std::byte* address);
  void Write(std::byte* address) const;

  int64_t integer() const { return static_cast<int64_t>(bits); }
  double real() const;

  bool operator==(const Scalar&) const = default;
};

// The ends of a type's order: for a float, its infinities.
Scalar Lowest(DType dtype);
Scalar Highest(DType dtype);

// The meaning of each scalar operation. The operands have the types that Expr gives them.
//
// A Cast to a float rounds to nearest even, through float32 if an integer goes to a narrow float.
// One to bool tests for non-zero. One between integers keeps the low bits. From a float to an
// integer it drops the fraction and saturates (NaN gives 0) to int32 or int64, whichever first
// holds the target, and then keeps the low bits; uint64 takes its whole range.
Scalar Fold(Op op, DType result, absl::Span<const Scalar> operands);
Scalar Fold(Math function, absl::Span<const Scalar> operands);

// What a reduction by `combine` gives for no elements.
Scalar Identity(Op combine, DType dtype);

}  // namespace limber
