#include "compiler/ir/scalar.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "base/float_format.h"

namespace limber {
namespace {

using enum Op;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Scalar Boolean(bool value) { return {DType::kBool, value ? 1U : 0U}; }

Scalar Wrap(DType dtype, uint64_t bits) {
  if (dtype == DType::kBool) return Boolean((bits & 1) != 0);
  const int unused = 64 - Info(dtype).bits;
  bits <<= unused;
  return {dtype, IsSigned(dtype) ? static_cast<int64_t>(bits) >> unused : bits >> unused};
}

template <typename Integer>
Integer Saturate(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) return 0;
  if (value >= std::ldexp(1, Limits::digits)) return Limits::max();
  return value <= static_cast<double>(Limits::min()) ? Limits::min() : static_cast<Integer>(value);
}

Scalar Cast(Scalar from, DType to) {
  if (IsFloat(from.dtype)) return Scalar::FromReal(to, from.real());
  if (from.dtype == DType::kUInt64 && IsFloat(to)) {
    return Scalar::FromReal(to,
                            to == DType::kFloat64 ? from.real() : static_cast<float>(from.bits));
  }
  return Scalar::FromInteger(to, from.integer());
}

// Float32 results that are rounded twice, through double, are still right for all but MultiplyAdd.
Scalar FoldReal(Op op, DType dtype, double a, double b, double c) {
  auto real = [&](double value) { return Scalar::FromReal(dtype, value); };
  switch (op) {
    case kNegate: return real(-a);
    case kAbs: return real(std::abs(a));
    case kFloor: return real(std::floor(a));
    case kCeil: return real(std::ceil(a));
    case kRound: return real(std::nearbyint(a));
    case kSqrt: return real(std::sqrt(a));
    case kAdd: return real(a + b);
    case kSubtract: return real(a - b);
    case kMultiply: return real(a * b);
    case kDivide: return real(a / b);
    case kMinimum: return real(b < a || std::isnan(b) ? b : a);
    case kMaximum: return real(b > a || std::isnan(b) ? b : a);
    case kLess: return Boolean(a < b);
    case kLessEqual: return Boolean(a <= b);
    case kEqual: return Boolean(a == b);
    case kMultiplyAdd:
      if (dtype == DType::kFloat64) return real(std::fma(a, b, c));
      return real(std::fma(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c)));
    default: std::abort();
  }
}

Scalar FoldInteger(Op op, Scalar x, Scalar y) {
  const DType dtype = x.dtype;
  auto widen = [](Scalar value) {
    return IsSigned(value.dtype) ? __int128{value.integer()} : __int128{value.bits};
  };
  auto wrap = [&](__int128 value) { return Wrap(dtype, static_cast<uint64_t>(value)); };
  const __int128 a = widen(x);
  const __int128 b = widen(y);
  const int shift = y.bits < Info(dtype).bits ? static_cast<int>(y.bits) : 64;
  switch (op) {
    case kNegate: return wrap(-a);
    case kAbs: return wrap(a < 0 ? -a : a);
    case kNot: return wrap(~a);
    case kAdd: return wrap(a + b);
    case kSubtract: return wrap(a - b);
    case kMultiply: return Wrap(dtype, x.bits * y.bits);
    case kDivide: return wrap(b == 0 ? a : a / b);
    case kRemainder: return wrap(b == 0 ? 0 : a % b);
    case kMinimum: return wrap(std::min(a, b));
    case kMaximum: return wrap(std::max(a, b));
    case kAnd: return wrap(a & b);
    case kOr: return wrap(a | b);
    case kXor: return wrap(a ^ b);
    case kShiftLeft: return wrap(shift == 64 ? 0 : x.bits << shift);
    case kShiftRight: return wrap(a >> shift);
    case kLess: return Boolean(a < b);
    case kLessEqual: return Boolean(a <= b);
    case kEqual: return Boolean(a == b);
    default: std::abort();
  }
}

double Call(double (*function)(double), absl::Span<const Scalar> x) {
  return function(x[0].real());
}
double Call(double (*function)(double, double), absl::Span<const Scalar> x) {
  return function(x[0].real(), x[1].real());
}

}  // namespace

Scalar Scalar::FromInteger(DType dtype, int64_t value) {
  if (dtype == DType::kBool) return Boolean(value != 0);
  if (!IsFloat(dtype)) return Wrap(dtype, value);
  return FromReal(
      dtype, dtype == DType::kFloat64 ? static_cast<double>(value) : static_cast<float>(value));
}

Scalar Scalar::FromReal(DType dtype, double value) {
  if (dtype == DType::kBool) return Boolean(value != 0);
  if (IsFloat(dtype)) return {dtype, EncodeFloat(dtype, value)};
  if (dtype == DType::kUInt64 && value > 0) return {dtype, Saturate<uint64_t>(value)};
  const bool fits_int32 = Info(dtype).bits < 32 || dtype == DType::kInt32;
  return Wrap(dtype, fits_int32 ? Saturate<int32_t>(value) : Saturate<int64_t>(value));
}

Scalar Scalar::Read(DType dtype, const std::byte* address) {
  uint64_t bits = 0;
  std::memcpy(&bits, address, ByteSize(dtype));
  return dtype == DType::kBool ? Boolean(bits != 0) : Wrap(dtype, bits);
}

void Scalar::Write(std::byte* address) const { std::memcpy(address, &bits, ByteSize(dtype)); }

double Scalar::real() const {
  if (IsFloat(dtype)) return DecodeFloat(dtype, bits);
  return IsSigned(dtype) ? static_cast<double>(integer()) : static_cast<double>(bits);
}

Scalar Lowest(DType dtype) {
  if (IsFloat(dtype)) return Scalar::FromReal(dtype, -kInfinity);
  return Wrap(dtype, IsSigned(dtype) ? uint64_t{1} << (Info(dtype).bits - 1) : 0);
}

Scalar Highest(DType dtype) {
  return IsFloat(dtype) ? Scalar::FromReal(dtype, kInfinity) : Wrap(dtype, ~Lowest(dtype).bits);
}

Scalar Fold(Op op, DType result, absl::Span<const Scalar> operands) {
  const Scalar first = operands.front();
  if (op == kCast) return Cast(first, result);
  if (op == kBitcast) return Wrap(result, first.bits);
  if (op == kSelect || op == kIf) return operands[first.bits != 0 ? 1 : 2];
  const Scalar second = operands[operands.size() > 1 ? 1 : 0];
  if (!IsFloat(first.dtype)) return FoldInteger(op, first, second);
  return FoldReal(op, first.dtype, first.real(), second.real(), operands.back().real());
}

Scalar Fold(Math function, absl::Span<const Scalar> operands) {
  switch (function) {
#define LIMBER_MATH_FUNCTION(name, arity) \
  case Math::name:                        \
    return Scalar::FromReal(operands[0].dtype, Call(abi::MathFunction##arity{std::name}, operands));
    LIMBER_MATH_FUNCTIONS(LIMBER_MATH_FUNCTION)
#undef LIMBER_MATH_FUNCTION
  }
  std::abort();
}

Scalar Identity(Op combine, DType dtype) {
  if (combine == kMaximum) return Lowest(dtype);
  if (combine == kMinimum) return Highest(dtype);
  return Scalar::FromInteger(dtype, combine == kMultiply ? 1 : 0);
}

}  // namespace limber
