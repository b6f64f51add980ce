#include <cmath>

#include "compiler/ir/nearest_level.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

// A level that is stored and dequantised within one kernel need never be an integer.
Expr WithoutRoundTrip(Expr part) {
  if (part.op() != Op::kCast || part.dtype() != DType::kFloat32) return part;
  const Expr centered = part.operand(0);
  const Expr wide = centered.op() == Op::kSubtract ? centered.operand(0) : centered;
  const std::optional<NearestLevel> level =
      wide.op() == Op::kCast ? NearestLevel::Of(wide.operand(0)) : std::nullopt;
  const bool is_round_trip = level && wide.dtype() == DType::kInt32 &&
                             centered == wide - Cast(DType::kInt32, level->zero_point);
  return is_round_trip ? level->Centered() : part;
}

// The scaling of integer sums, with the freedom that the QLinear operators have.
Expr WithCheaperScaling(Expr x) {
  const Op op = x.op();
  if (op != Op::kAdd && op != Op::kDivide && op != Op::kMaximum && op != Op::kMinimum) return x;
  const Expr a = WithCheaperScaling(x.operand(0));
  const Expr b = WithCheaperScaling(x.operand(1));
  if (op == Op::kDivide && b.constant() &&
      std::isnormal(static_cast<float>(1 / b.constant()->real())))
    return a * (1 / b);
  if (op == Op::kAdd && a.op() == Op::kMultiply) return MultiplyAdd(a.operand(0), a.operand(1), b);
  return Apply(op, {a, b});
}

bool ReadsIntegerSums(Expr x) {
  bool reads = false;
  ForEachPart(x, [&](Expr part) { reads |= part == Bitcast(DType::kInt32, TileElement()); });
  return reads;
}

Expr Simplified(Expr part) {
  std::optional<NearestLevel> level = NearestLevel::Of(part);
  if (!level || !ReadsIntegerSums(level->x)) return WithoutRoundTrip(part);
  level->x = WithCheaperScaling(level->x);
  return level->Stored();
}

}  // namespace

void SimplifyRequantization(Graph& graph) {
  ForEachNode(graph.body, [](Node& node) {
    ForEachExpr(node, [](Expr& expr) {
      if (expr.Contains(Op::kBitcast)) expr = Rewrite(expr, Simplified);
    });
  });
}

}  // namespace limber
