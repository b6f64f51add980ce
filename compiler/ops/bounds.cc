#include "compiler/ops/bounds.h"

#include <ranges>

namespace limber {
namespace {

// Beyond any size, and yet safe to compute with.
constexpr int64_t kHuge = int64_t{1} << 60;

}  // namespace

Bounds ReadBounds(Builder& op, Value integers) {
  Expect(IsSigned(integers.dtype()), "expected signed integers, got ", integers.type());
  // Reduce would make new variables for each caller, and so an expression that is read again.
  const Shape variables = LoopVariables(integers.shape());
  auto read = [&](Op extreme) {
    Expr found = Cast(DType::kInt64, integers[ToIndex(variables)]);
    for (Dim variable : std::views::reverse(variables))
      found = ReduceOver(extreme, variable, found);
    return op.SizeOf(Clamp(found, -kHuge, kHuge), {-kHuge, kHuge});
  };
  return {.least = read(Op::kMinimum), .greatest = read(Op::kMaximum)};
}

}  // namespace limber
