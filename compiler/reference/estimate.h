#pragma once

#include <cstdint>
#include <string>

#include "absl/types/span.h"
#include "base/device.h"
#include "compiler/ir/expr.h"

// What a right program may compute, which is how tests get their tolerances. Every operation has
// one right result but for three freedoms: a Reduce may take any order, fuse its products and skip
// those by 0, the inline math functions may be a few ulps off, and the least or greatest of two
// zeros may have either sign. Rounding is monotone, so interval arithmetic carries those through
// the rest exactly.
namespace limber::reference {

// The most that an inline function may be off by.
inline constexpr double kMathUlps = 4;

struct Estimate {
  enum class Certainty : uint8_t {
    kExact,    // `value`, or any NaN if it is one
    kBounded,  // a finite float from `low` to `high`
    kNone,     // as when a comparison is too close to call
  };

  Scalar value;  // by plain evaluation, in order
  Certainty certainty = Certainty::kExact;
  double low = 0;
  double high = 0;

  bool is_exact() const { return certainty == Certainty::kExact; }
  bool Admits(Scalar actual) const;
};

std::string ToString(const Estimate& estimate);

// Of a scalar operation or a math function, given its operands. The target decides whether the
// functions of float64 are inline, or are the C library's.
Estimate Apply(Expr expr, absl::Span<const Estimate> operands, Device target);

// Of a product within a sum. Fused, it may not overflow, and skipped, it makes no NaN.
Estimate AsTermOfSum(Estimate product, const Estimate& a, const Estimate& b);

// Of a Reduce, given its terms one by one.
class Reduction {
 public:
  Reduction(Op combine, DType dtype) : combine_(combine), total_{Identity(combine, dtype)} {}

  void Add(const Estimate& term);
  Estimate Total() const;

 private:
  Op combine_;
  Estimate total_;
  int64_t count_ = 0;
  // Of a sum's finite terms: the exact sums of their bounds.
  long double low_ = 0;
  long double high_ = 0;
  // Bounds any partial sum, or the logarithm of any partial product.
  long double magnitude_ = 0;
};

}  // namespace limber::reference
