#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "shapefn/range.h"
#include "shapefn/shape_function.h"

namespace limber {

struct DimNode;
struct Term;

// A symbolic int64: a size, or a position within one. It is a polynomial over atoms, kept canonical
// and hash-consed, so `==` tells whether two are the same expression. Dims are never freed, and
// only one thread may use them.
//
// Overflow is an error at run time, so the algebra is that of the integers. Division by zero gives
// some value and never traps; whoever needs a meaning for it checks the divisor.
class Dim {
 public:
  enum class Kind : uint8_t {
    kPolynomial,  // constants too; the rest are atoms
    kSymbol,
    kIndex,
    kOperation,
    kBroadcast,
  };

  Dim() : Dim(0) {}
  Dim(std::integral auto value) : node_(ConstantNode(static_cast<int64_t>(value))) {}  // NOLINT
  explicit Dim(const DimNode* node) : node_(node) {}

  // A new unknown, distinct from all others whatever its name.
  static Dim Symbol(std::string name, Range range = Range::NonNegative());
  // Loop variable `number`, which runs from 0 to `extent` - 1. It is 0 if `extent` is 1.
  static Dim Index(int number, Dim extent);
  // A loop variable whose number no other has.
  static Dim FreshIndex(Dim extent);

  Kind kind() const;
  Range range() const;
  std::optional<int64_t> constant() const;
  // Rises in order of creation, so it orders Dims reproducibly.
  uint32_t id() const;

  // Any Dim is constant_term() plus the sum of its terms().
  int64_t constant_term() const;
  absl::Span<const Term> terms() const;

  const std::string& name() const;         // of a symbol
  int index_number() const;                // of an index
  Dim extent() const;                      // of an index
  ShapeOpcode opcode() const;              // of an operation
  absl::Span<const Dim> operands() const;  // of an operation or a broadcast
  bool Is(ShapeOpcode opcode) const;

  // The loop variables that it depends on, in order of id.
  absl::Span<const Dim> indices() const;
  bool DependsOn(Dim index) const;

  const DimNode* node() const { return node_; }

  friend bool operator==(Dim a, Dim b) { return a.node_ == b.node_; }
  template <typename H>
  friend H AbslHashValue(H state, Dim dim) {
    return H::combine(std::move(state), dim.node_);
  }

 private:
  static const DimNode* ConstantNode(int64_t value);

  const DimNode* node_;
};

// A coefficient times a product of atoms.
struct Term {
  int64_t coefficient;
  std::vector<Dim> factors;

  Dim dim() const;
  bool operator==(const Term&) const = default;
};

// A statement about Dims, held as a Dim that is 0 or 1. `Eq(a, b)` is one; `a == b` is not.
class Condition {
 public:
  explicit Condition(Dim zero_or_one) : value_(zero_or_one) {}

  Dim value() const { return value_; }
  bool proved() const { return value_ == 1; }
  bool refuted() const { return value_ == 0; }

 private:
  Dim value_;
};

Dim operator+(Dim a, Dim b);
Dim operator-(Dim a, Dim b);
Dim operator-(Dim a);
Dim operator*(Dim a, Dim b);
Dim operator/(Dim a, Dim b);  // rounds down
Dim operator%(Dim a, Dim b);  // has the sign of b
inline Dim& operator+=(Dim& a, Dim b) { return a = a + b; }
inline Dim& operator*=(Dim& a, Dim b) { return a = a * b; }
Dim CeilDivide(Dim a, Dim b);  // for a positive b
Dim Min(Dim a, Dim b);
Dim Max(Dim a, Dim b);
Dim Clamp(Dim value, Dim low, Dim high);
Dim Select(Condition condition, Dim if_true, Dim if_false);
// The size that two axes broadcast to, provided that they do.
Dim BroadcastSize(Dim a, Dim b);
// For counts of bytes, where an overflow should end as a failed allocation.
Dim AddSaturating(Dim a, Dim b);
Dim MultiplySaturating(Dim a, Dim b);
Dim Product(absl::Span<const Dim> factors);

Condition Eq(Dim a, Dim b);
Condition Ne(Dim a, Dim b);
Condition operator<(Dim a, Dim b);
Condition operator<=(Dim a, Dim b);
Condition operator>(Dim a, Dim b);
Condition operator>=(Dim a, Dim b);
Condition operator!(Condition a);
Condition operator&&(Condition a, Condition b);
Condition operator||(Condition a, Condition b);

// The polynomial q with a = q * b, if there is one.
std::optional<Dim> DivideExactly(Dim a, Dim b);

// The s with dim = s * index + (something without index), if there is one.
std::optional<Dim> Slope(Dim dim, Dim index);

// Writes each x % d over loop variables as x - d * (x / d), if that lets divisions cancel.
Dim Recombine(Dim dim);

// One step of computing a Dim. All that compute Dims go through this, so they need not know of
// polynomials.
struct DimStep {
  ShapeOpcode opcode;
  std::vector<Dim> operands;
};
// `dim` must not be a constant, a symbol or an index.
DimStep Decompose(Dim dim);
Dim Apply(ShapeOpcode opcode, absl::Span<const Dim> operands);

// Replaces each loop variable at once, and simplifies.
Dim ReplaceIndices(Dim dim, absl::FunctionRef<Dim(Dim index)> replacement);

// Calls `visit` once for each atom that depends on a loop variable, inner ones first.
void ForEachIndexedAtom(Dim dim, absl::FunctionRef<void(Dim)> visit);

// The symbols that its value depends on.
std::vector<Dim> Symbols(Dim dim);

// Its value, given those of its symbols and indices; nothing if it overflows.
std::optional<int64_t> Evaluate(Dim dim, absl::FunctionRef<int64_t(Dim variable)> value_of);

// Infix text such as "2*n + (h + 1)/2". Without `name_of`, it is for people, and cut short if huge.
std::string ToString(Dim dim);
std::string ToString(Dim dim, absl::FunctionRef<std::string(Dim variable)> name_of);

template <typename Sink>
void AbslStringify(Sink& sink, Dim dim) {
  sink.Append(ToString(dim));
}

}  // namespace limber
