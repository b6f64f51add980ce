#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "compiler/ir/message.h"
#include "compiler/ir/op.h"
#include "compiler/ir/scalar.h"
#include "compiler/ir/value.h"
#include "shapefn/dim.h"

namespace limber {

struct ExprNode;

// What a kernel says when it meets bad data.
struct FaultText {
  Origin origin;
  std::vector<std::string> pieces;
};

// A pure expression for one scalar, over loop variables, sizes and elements of tensors. Exprs are
// simplified as they are built and hash-consed, so `==` tells whether two are the same expression;
// `Eq` builds a comparison.
//
// Operands must agree in type, or the model is refused. A C++ number takes the type of the other
// operand. Arithmetic on a narrow type gives its ComputeType. Arithmetic on sizes and loop
// variables stays a Dim, which is what lets index maps cancel.
class Expr {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Expr(Dim size);
  Expr(Condition condition);
  Expr(Scalar constant);
  template <std::integral Integer>
    requires(!std::same_as<Integer, bool>)
  Expr(Integer number) : Expr(Scalar::FromInteger(DType::kInt64, number), /*is_literal=*/true) {}
  Expr(std::floating_point auto number)
      : Expr(Scalar::FromReal(DType::kFloat64, number), /*is_literal=*/true) {}
  // NOLINTEND(google-explicit-constructor)
  Expr() : Expr(0) {}
  explicit Expr(const ExprNode* node) : node_(node) {}

  Op op() const;
  DType dtype() const;
  absl::Span<const Expr> operands() const;
  Expr operand(int i) const { return operands()[i]; }
  bool is_literal() const { return is_literal_; }
  // Greater than that of each operand.
  uint32_t id() const;

  std::optional<Scalar> constant() const;
  // Its value as a Dim, if it is a size or a constant int64 or bool.
  std::optional<Dim> size() const;
  Value tensor() const;            // of a load
  Dim variable() const;            // of a reduction
  Op combine() const;              // of a reduction
  Math function() const;           // of a call to the C library
  const FaultText& fault() const;  // of a fault

  // The loop variables that it depends on and does not bind itself, in order of id.
  absl::Span<const Dim> indices() const;
  bool DependsOn(Dim index) const;
  // Whether it or any part of it is a load, a reduction, and so on.
  bool Contains(Op op) const;

  const ExprNode* node() const { return node_; }

  friend bool operator==(std::same_as<Expr> auto a, std::same_as<Expr> auto b) {
    return a.node_ == b.node_;
  }
  template <typename H>
  friend H AbslHashValue(H state, Expr expr) {
    return H::combine(std::move(state), expr.node_);
  }

 private:
  Expr(Scalar constant, bool is_literal) : Expr(constant) { is_literal_ = is_literal; }

  const ExprNode* node_;
  bool is_literal_ = false;
};

// Any scalar operation but a cast.
Expr Apply(Op op, std::vector<Expr> operands);
Expr Apply(Math function, std::vector<Expr> operands);
Expr Cast(DType dtype, Expr x);
Expr Bitcast(DType dtype, Expr x);
Expr Load(Value tensor, const Index& at);
Expr TileElement();
Expr Fault(DType dtype, Origin origin, Message<Expr> message);

// Combines body(k) for k in [0, extent), in any order, by kAdd, kMultiply, kMinimum or kMaximum.
Expr Reduce(Op combine, Dim extent, absl::FunctionRef<Expr(Expr k)> body);
Expr Reduce(Op combine, const Shape& extents, absl::FunctionRef<Expr(const Index& k)> body);
// The same, given the loop variable and what is made from it.
Expr ReduceOver(Op combine, Dim variable, Expr body);

inline Expr Widen(Expr x) { return x.is_literal() ? x : Cast(ComputeType(x.dtype()), x); }

inline Expr operator-(Expr x) { return Apply(Op::kNegate, {x}); }
inline Expr operator!(Expr x) { return Apply(Op::kNot, {x}); }
inline Expr operator~(Expr x) { return Apply(Op::kNot, {x}); }
inline Expr operator+(Expr a, Expr b) { return Apply(Op::kAdd, {a, b}); }
inline Expr operator-(Expr a, Expr b) { return Apply(Op::kSubtract, {a, b}); }
inline Expr operator*(Expr a, Expr b) { return Apply(Op::kMultiply, {a, b}); }
// As in C++, and unlike a Dim's, these round toward zero. See FloorDivide and FloorModulo.
inline Expr operator/(Expr a, Expr b) { return Apply(Op::kDivide, {a, b}); }
inline Expr operator%(Expr a, Expr b) { return Apply(Op::kRemainder, {a, b}); }
inline Expr operator&(Expr a, Expr b) { return Apply(Op::kAnd, {a, b}); }
inline Expr operator|(Expr a, Expr b) { return Apply(Op::kOr, {a, b}); }
inline Expr operator^(Expr a, Expr b) { return Apply(Op::kXor, {a, b}); }
inline Expr operator<<(Expr a, Expr b) { return Apply(Op::kShiftLeft, {a, b}); }
inline Expr operator>>(Expr a, Expr b) { return Apply(Op::kShiftRight, {a, b}); }
// Both sides are evaluated.
inline Expr operator&&(Expr a, Expr b) { return a & b; }
inline Expr operator||(Expr a, Expr b) { return a | b; }
inline Expr operator<(Expr a, Expr b) { return Apply(Op::kLess, {a, b}); }
inline Expr operator<=(Expr a, Expr b) { return Apply(Op::kLessEqual, {a, b}); }
inline Expr operator>(Expr a, Expr b) { return b < a; }
inline Expr operator>=(Expr a, Expr b) { return b <= a; }
inline Expr Eq(Expr a, Expr b) { return Apply(Op::kEqual, {a, b}); }
inline Expr Ne(Expr a, Expr b) { return !Eq(a, b); }
inline Expr IsNan(Expr x) { return Ne(x, x); }

inline Expr Abs(Expr x) { return Apply(Op::kAbs, {x}); }
inline Expr Floor(Expr x) { return Apply(Op::kFloor, {x}); }
inline Expr Ceil(Expr x) { return Apply(Op::kCeil, {x}); }
inline Expr Round(Expr x) { return Apply(Op::kRound, {x}); }
inline Expr Sqrt(Expr x) { return Apply(Op::kSqrt, {x}); }
inline Expr Min(Expr a, Expr b) { return Apply(Op::kMinimum, {a, b}); }
inline Expr Max(Expr a, Expr b) { return Apply(Op::kMaximum, {a, b}); }
inline Expr Clamp(Expr x, Expr low, Expr high) { return Min(Max(x, low), high); }
inline Expr MultiplyAdd(Expr a, Expr b, Expr c) { return Apply(Op::kMultiplyAdd, {a, b, c}); }
inline Expr Select(Expr test, Expr a, Expr b) { return Apply(Op::kSelect, {test, a, b}); }
inline Expr If(Expr test, Expr a, Expr b) { return Apply(Op::kIf, {test, a, b}); }

inline Expr Exp(Expr x) { return Apply(Math::exp, {x}); }
inline Expr Log(Expr x) { return Apply(Math::log, {x}); }
inline Expr Erf(Expr x) { return Apply(Math::erf, {x}); }
inline Expr Tanh(Expr x) { return Apply(Math::tanh, {x}); }
inline Expr Sin(Expr x) { return Apply(Math::sin, {x}); }
inline Expr Cos(Expr x) { return Apply(Math::cos, {x}); }
inline Expr Pow(Expr x, Expr y) { return Apply(Math::pow, {x, y}); }

// The greatest power of 2 that is at most |x|, as a float32; 0 for a subnormal.
Expr LeadingBit(Expr x);

// Of integers: the quotient rounds down, and the remainder has the divisor's sign.
Expr FloorDivide(Expr a, Expr b);
Expr FloorModulo(Expr a, Expr b);

}  // namespace limber
