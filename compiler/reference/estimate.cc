#include "compiler/reference/estimate.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <compare>
#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/float_format.h"

namespace limber::reference {
namespace {

using enum Estimate::Certainty;
using enum Op;

double Low(const Estimate& x) { return x.is_exact() ? x.value.real() : x.low; }
double High(const Estimate& x) { return x.is_exact() ? x.value.real() : x.high; }
bool IsNan(Scalar x) { return IsFloat(x.dtype) && std::isnan(x.real()); }
bool IsUnknown(const Estimate& x) { return x.certainty == kNone; }

// Puts -0 before 0.
bool Before(double a, double b) { return a < b || (a == b && std::signbit(a) > std::signbit(b)); }

// Half the distance from 1 to the next number.
double Roundoff(DType dtype) { return std::ldexp(0.5, -FormatOf(dtype).mantissa_bits); }
double LeastNormal(DType dtype) { return std::ldexp(1, 1 - FormatOf(dtype).bias); }

Estimate Between(Scalar value, double low, double high) {
  if (!Before(low, high) && low == value.real()) return {value};
  const double largest = LargestFinite(value.dtype);
  return {value, -largest <= low && high <= largest ? kBounded : kNone, low, high};
}

Estimate Widen(const Estimate& x, double relative) {
  if (IsUnknown(x) || !std::isfinite(Low(x))) return x;
  const double least = LeastNormal(x.value.dtype);
  return Between(x.value, Low(x) - relative * std::abs(Low(x)) - least,
                 High(x) + relative * std::abs(High(x)) + least);
}

// The results of `fold` at the corners of the operands' box. It is monotone in each operand on
// either side of zero, so zero is a corner too where it may turn there.
class Corners {
 public:
  Corners(absl::FunctionRef<Scalar(absl::Span<const Scalar>)> fold,
          absl::Span<const Estimate> operands, bool turns_at_zero)
      : fold_(fold), operands_(operands), turns_at_zero_(turns_at_zero) {
    for (size_t i = 0; i < operands.size(); ++i) point_[i] = operands[i].value;
    value_ = fold_({point_.data(), operands.size()});
  }

  Estimate Hull() {
    if (std::ranges::any_of(operands_, IsUnknown)) return {value_, kNone};
    if (std::ranges::all_of(operands_, &Estimate::is_exact)) return {value_};
    low_ = high_ = value_.real();
    Visit(0);
    if (all_agree_) return {value_};
    return IsFloat(value_.dtype) && !any_nan_ ? Between(value_, low_, high_)
                                              : Estimate{value_, kNone};
  }

 private:
  void Visit(size_t i) {
    if (i == operands_.size()) return Note(fold_({point_.data(), i}));
    const Estimate& x = operands_[i];
    if (x.is_exact()) return Visit(i + 1);
    auto visit = [&](double corner) {
      point_[i] = Scalar::FromReal(x.value.dtype, corner);
      Visit(i + 1);
    };
    visit(x.low);
    visit(x.high);
    if (turns_at_zero_ && x.low < 0 && x.high > 0) visit(0);
  }

  void Note(Scalar result) {
    all_agree_ &= result == value_ || (IsNan(result) && IsNan(value_));
    any_nan_ |= IsNan(result) || IsNan(value_);
    low_ = std::min(low_, result.real(), Before);
    high_ = std::max(high_, result.real(), Before);
  }

  absl::FunctionRef<Scalar(absl::Span<const Scalar>)> fold_;
  absl::Span<const Estimate> operands_;
  bool turns_at_zero_;
  std::array<Scalar, 3> point_{};
  Scalar value_{};
  double low_ = 0;
  double high_ = 0;
  bool all_agree_ = true;
  bool any_nan_ = false;
};

Estimate ApplyMath(Math function, absl::Span<const Estimate> operands, Device target) {
  auto fold = [&](absl::Span<const Scalar> x) { return Fold(function, x); };
  const Estimate result = Corners(fold, operands, /*turns_at_zero=*/false).Hull();
  const bool inexact = !std::ranges::all_of(operands, &Estimate::is_exact);
  using enum Math;
  constexpr Math kMonotone[] = {exp, expm1, log, log1p, tanh, erf};
  if (inexact && std::ranges::count(kMonotone, function) == 0) return {result.value, kNone};
  auto is_finite = [](const Estimate& x) { return std::isfinite(Low(x)); };
  const bool is_inline = (result.value.dtype == DType::kFloat32 || target == Device::kCuda) &&
                         function != fmod && std::ranges::all_of(operands, is_finite);
  return inexact || is_inline ? Widen(result, 2 * (kMathUlps + 1) * Roundoff(result.value.dtype))
                              : result;
}

Estimate Choose(const Estimate& test, const Estimate& a, const Estimate& b) {
  const Estimate& chosen = test.value.bits != 0 ? a : b;
  if (test.is_exact()) return chosen;
  if (!IsFloat(a.value.dtype) || IsUnknown(a) || IsUnknown(b) || IsNan(a.value) || IsNan(b.value)) {
    return {chosen.value, kNone};
  }
  return Between(chosen.value, std::min(Low(a), Low(b), Before),
                 std::max(High(a), High(b), Before));
}

Estimate ApplyOp(Op op, DType dtype, absl::Span<const Estimate> operands) {
  const Estimate& a = operands.front();
  const Estimate& b = operands.back();
  if (op == kSelect || op == kIf) return Choose(a, operands[1], b);
  auto fold = [&](absl::Span<const Scalar> x) { return Fold(op, dtype, x); };
  const Estimate result =
      Corners(fold, operands, op == kAbs || op == kDivide || op == kCast).Hull();
  if (!IsFloat(a.value.dtype) || IsUnknown(result)) return result;
  const Estimate unknown = {result.value, kNone};
  switch (op) {
    case kBitcast: return a.is_exact() && !IsNan(a.value) ? result : unknown;
    case kCast: return IsInteger(dtype) && High(a) - Low(a) > 2 ? unknown : result;  // It wraps.
    case kEqual: {
      const bool overlap = Low(a) <= High(b) && Low(b) <= High(a);
      return overlap && !(a.is_exact() && b.is_exact()) ? unknown : result;
    }
    case kMinimum:
    case kMaximum: {
      const bool zeros = Low(a) <= 0 && High(a) >= 0 && Low(b) <= 0 && High(b) >= 0;
      if (!zeros || (a.is_exact() && b.is_exact() && a.value == b.value)) return result;
      return Between(result.value, std::min(Low(result), -0.0, Before),
                     std::max(High(result), 0.0, Before));
    }
    default: return result;
  }
}

}  // namespace

bool Estimate::Admits(Scalar actual) const {
  if (actual.dtype != value.dtype) return false;
  if (is_exact()) return actual == value || (IsNan(actual) && IsNan(value));
  return certainty == kNone || (Scalar::FromReal(value.dtype, low).real() <= actual.real() &&
                                actual.real() <= Scalar::FromReal(value.dtype, high).real());
}

std::string ToString(const Estimate& estimate) {
  const Scalar value = estimate.value;
  if (IsUnknown(estimate)) return "anything";
  if (IsSigned(value.dtype)) return absl::StrCat(value.integer());
  if (!IsFloat(value.dtype)) return absl::StrCat(value.bits);
  const int digits = value.dtype == DType::kFloat64 ? 17 : 9;
  if (estimate.is_exact()) return absl::StrFormat("%.*g", digits, value.real());
  return absl::StrFormat("%.*g to %.*g", digits, estimate.low, digits, estimate.high);
}

Estimate Apply(Expr expr, absl::Span<const Estimate> operands, Device target) {
  if (expr.op() == kMath) return ApplyMath(expr.function(), operands, target);
  const bool tests_for_nan = expr.op() == kEqual && expr.operand(0) == expr.operand(1);
  if (tests_for_nan && operands[0].certainty == kBounded) return {Scalar{DType::kBool, 1}};
  return ApplyOp(expr.op(), expr.dtype(), operands);
}

Estimate AsTermOfSum(Estimate product, const Estimate& a, const Estimate& b) {
  const DType dtype = product.value.dtype;
  if (!IsFloat(dtype) || std::isfinite(product.value.real())) return product;
  auto vanishes = [&](const Estimate& x) { return std::abs(Low(x)) <= 2 * LeastNormal(dtype); };
  const bool overflows = std::isfinite(Low(a)) && std::isfinite(Low(b));
  if (overflows || vanishes(a) || vanishes(b)) product.certainty = kNone;
  return product;
}

void Reduction::Add(const Estimate& term) {
  const DType dtype = total_.value.dtype;
  ++count_;
  if (combine_ != kAdd || !IsFloat(dtype)) {
    total_ = ApplyOp(combine_, dtype, {total_, term});
    const bool scales = IsFloat(dtype) && std::isnormal(Low(term));
    if (combine_ == kMultiply && scales) magnitude_ += std::abs(std::log2(std::abs(Low(term))));
    return;
  }
  total_.value = Fold(kAdd, dtype, {total_.value, term.value});
  if (IsUnknown(term)) total_.certainty = kNone;
  if (!std::isfinite(Low(term))) return;
  low_ += Low(term);
  high_ += High(term);
  magnitude_ += std::max(-Low(term), High(term));
}

Estimate Reduction::Total() const {
  const DType dtype = total_.value.dtype;
  if (!IsFloat(dtype) || count_ == 0 || combine_ == kMinimum || combine_ == kMaximum) return total_;
  // Each term meets at most one rounding for each of the others, and may skip its own.
  const double drift = std::expm1(static_cast<double>(count_ + 2) * Roundoff(dtype));
  const double limit = combine_ == kAdd ? LargestFinite(dtype) / 2 : FormatOf(dtype).bias - 2;
  if (magnitude_ > limit) return {total_.value, kNone};  // Some order overflows or underflows.
  if (combine_ == kMultiply) return Widen(total_, 2 * drift);
  if (IsUnknown(total_) || !std::isfinite(total_.value.real())) return total_;
  const long double slack = drift * (magnitude_ + LeastNormal(dtype));
  return Between(total_.value, static_cast<double>(low_ - slack),
                 static_cast<double>(high_ + slack));
}

}  // namespace limber::reference
