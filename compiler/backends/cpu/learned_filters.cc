#include "compiler/backends/cpu/learned_filters.h"

namespace limber {
namespace {

// Weights of at most this many bits, relative to the greatest, can give exact sums.
constexpr double kBinarySteps = 1 << 10;
// A stencil of small integers, times any factor, spans at most this many of its least weight.
constexpr double kStencilSteps = 32;
constexpr double kRoundingSlack = 1e-4;
// Weight decay leaves unused filters this much weaker than the strongest, in any pattern.
constexpr double kDecayed = 1e-6;

}  // namespace

Value AreLearned(Builder& op, Value filters) {
  using Term = absl::FunctionRef<Expr(Expr weight, const Index& filter)>;
  auto of_each_filter = [&](Op combine, Term term) {
    return op.Generate(DType::kFloat32, {filters.dim(0)}, [&](const Index& filter) {
      return Reduce(combine, filters.shape().From(1), [&](const Index& tap) {
        return term(Cast(DType::kFloat32, filters[filter.Then(tap)]), filter);
      });
    });
  };
  auto extreme = [&](Op which, absl::FunctionRef<Expr(Expr)> term) {
    return of_each_filter(which, [&](Expr w, const Index&) { return term(w); });
  };
  const Value highest = extreme(Op::kMaximum, Widen);
  const Value lowest = extreme(Op::kMinimum, Widen);
  const Value least = extreme(
      Op::kMinimum, [](Expr w) { return Select(Eq(w, 0), Highest(DType::kFloat32), Abs(w)); });
  auto greatest = [&](const Index& filter) { return Max(highest[filter], -lowest[filter]); };
  auto distance_from_steps = [&](absl::FunctionRef<Expr(const Index&)> step) {
    return of_each_filter(Op::kMaximum, [&](Expr w, const Index& filter) {
      return Abs(w / step(filter) - Round(w / step(filter)));
    });
  };
  const Value off_binary = distance_from_steps(
      [&](const Index& filter) { return Min(LeadingBit(greatest(filter)) / kBinarySteps, 1); });
  const Value off_stencil = distance_from_steps([&](const Index& filter) { return least[filter]; });

  const Value strongest = op.Generate(DType::kFloat32, {}, [&](const Index&) {
    return Reduce(Op::kMaximum, Shape{filters.dim(0)}, greatest);
  });

  return op.Generate(DType::kBool, {}, [&](const Index&) {
    return !Reduce(Op::kMaximum, Shape{filters.dim(0)}, [&](const Index& filter) {
      const Expr has_one_sign = lowest[filter] >= 0 || highest[filter] <= 0;
      const Expr is_stencil =
          off_stencil[filter] < kRoundingSlack && greatest(filter) <= least[filter] * kStencilSteps;
      return greatest(filter) > strongest[{}] * kDecayed &&
             (has_one_sign || Eq(off_binary[filter], 0) || is_stencil);
    });
  });
}

}  // namespace limber
