// Long division, 32 bits at a time. A partial remainder is a multiple of the divisor's last place
// and smaller than the divisor, so every step is exact.

#include <limits>

#include "compiler/backends/cuda/thread_emitter.h"
#include "compiler/codegen/float_parts.h"

namespace limber {

Expr EmitRemainder(ThreadEmitter& thread, Expr x, Expr y) {
  using Limits = std::numeric_limits<double>;
  constexpr double kDigit = 0x1p32;
  const Expr divides = Abs(y) > 0 && Abs(y) <= Abs(x) && Abs(x) < Limits::infinity();
  const Expr gap = math::SplitNearOne(Abs(x)).exponent - math::SplitNearOne(Abs(y)).exponent;
  const Dim digits =
      thread.Name(thread.Emit(Select(divides, Cast(DType::kInt64, gap - 1) / 32 + 1, 0)));

  const ThreadEmitter::Variable divisor(thread, Abs(y));
  const ThreadEmitter::Variable rest(thread, Abs(x));
  auto repeat = [&](Dim count, LlvmFunction::Body body) {
    thread.code().For(I64(0), thread.Emit(count), 1,
                      [&](const LlvmValue&) { thread.InScope(body); });
  };
  repeat(digits - 1, [&] { divisor.Set(divisor.Get() * kDigit); });
  repeat(digits, [&] {
    const Expr a = rest.Get();
    const Expr b = divisor.Get();
    // The quotient may have been rounded up.
    const Expr less = MultiplyAdd(-Floor(a / b), b, a);
    rest.Set(Select(less < 0, less + b, less));
    divisor.Set(b * (1 / kDigit));
  });
  const Expr is_defined = Abs(y) > 0 && Abs(x) < Limits::infinity();
  return Select(is_defined, math::WithSignOf(x, rest.Get()), Limits::quiet_NaN());
}

}  // namespace limber
