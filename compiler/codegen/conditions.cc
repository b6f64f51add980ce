#include "compiler/codegen/conditions.h"

#include <algorithm>
#include <cstdlib>

#include "compiler/codegen/loop_nest.h"

namespace limber {
namespace {

// No position is this far from 0, and no difference of two such numbers overflows.
constexpr int64_t kFarAway = int64_t{1} << 60;
constexpr int64_t kSteepestSlope = 1 << 20;

bool IsZeroOrOne(Dim size) { return size.range().low >= 0 && size.range().high <= 1; }

// A symbol that may be negative comes from data, and so may be anything.
bool IsPosition(Expr x) {
  return x.size() && std::abs(x.size()->constant_term() / 2) < kFarAway / 2 &&
         std::ranges::all_of(Symbols(*x.size()), [](Dim size) { return size.range().low >= 0; });
}

std::optional<Expr> Difference(Expr a, Expr b) {
  if (!IsPosition(a) && !IsPosition(b)) return std::nullopt;
  for (Expr* x : {&a, &b}) {
    if (IsPosition(*x)) continue;
    if (x->size()) return std::nullopt;
    *x = Clamp(*x, -kFarAway, kFarAway);
  }
  return a - b;
}

std::optional<Expr> Slack(Expr test) {
  auto beyond = [](std::optional<Expr> slack) { return slack ? *slack - 1 : slack; };
  if (const std::optional<Dim> size = test.size()) {
    if (size->Is(ShapeOpcode::kLess))
      return beyond(Difference(size->operands()[1], size->operands()[0]));
    const Dim opposite = 1 - *size;
    if (!opposite.Is(ShapeOpcode::kLess)) return std::nullopt;
    return Difference(opposite.operands()[0], opposite.operands()[1]);
  }
  if ((test.op() != Op::kLess && test.op() != Op::kLessEqual) ||
      test.operand(0).dtype() != DType::kInt64)
    return std::nullopt;
  const std::optional<Expr> difference = Difference(test.operand(1), test.operand(0));
  return test.op() == Op::kLess ? beyond(difference) : difference;
}

void AddConjuncts(Expr test, std::vector<Expr>& conjuncts) {
  const std::optional<Dim> size = test.size();
  if (test.op() == Op::kAnd) {
    for (Expr operand : test.operands()) AddConjuncts(operand, conjuncts);
  } else if (size && size->Is(ShapeOpcode::kMinimum) &&
             std::ranges::all_of(size->operands(), IsZeroOrOne)) {
    for (Dim operand : size->operands()) AddConjuncts(Condition(operand), conjuncts);
  } else {
    conjuncts.push_back(test);
  }
}

}  // namespace

std::vector<Expr> Conjuncts(Expr test) {
  std::vector<Expr> conjuncts;
  AddConjuncts(test, conjuncts);
  return conjuncts;
}

std::optional<LinearTest> AsLinearTest(Expr test, Dim variable) {
  const std::optional<Expr> slack = Slack(test);
  const int64_t slope = slack ? FixedStride(*slack, variable).value_or(0) : 0;
  if (slope == 0 || slope > kSteepestSlope || slope < -kSteepestSlope) return std::nullopt;
  return LinearTest{*slack, slope};
}

}  // namespace limber
