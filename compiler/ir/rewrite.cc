#include "compiler/ir/rewrite.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/ir/expr_node.h"

namespace limber {
namespace {

using enum Op;

constexpr int kMathCost = 16;

class Rewriter {
 public:
  explicit Rewriter(absl::FunctionRef<Expr(Expr)> rule) : rule_(rule) {}

  Expr operator()(Expr expr) {
    if (auto found = done_.find(expr); found != done_.end()) return found->second;
    const Expr result = RewriteAfresh(expr);
    done_.emplace(expr, result);
    return result;
  }

 private:
  Expr RewriteAfresh(Expr expr) {
    std::vector<Expr> operands;
    for (Expr operand : expr.operands()) {
      operands.push_back((*this)(operand));
      const std::optional<Scalar> first = operands[0].constant();
      if (expr.op() == kIf && first) return (*this)(expr.operand(first->bits != 0 ? 1 : 2));
    }
    if (std::ranges::equal(operands, expr.operands())) return rule_(expr);
    const Expr rebuilt = Rebuild(expr, operands);
    // It may have simplified to an operand, which the rule has seen already.
    return std::ranges::count(operands, rebuilt) != 0 ? rebuilt : rule_(rebuilt);
  }

  absl::FunctionRef<Expr(Expr)> rule_;
  absl::flat_hash_map<Expr, Expr> done_;
};

Expr ApplyShapeOpcode(ShapeOpcode opcode, const std::vector<Expr>& x) {
  switch (opcode) {
    case ShapeOpcode::kAdd:
    case ShapeOpcode::kAddSaturating: return x[0] + x[1];
    case ShapeOpcode::kSubtract: return x[0] - x[1];
    case ShapeOpcode::kFloorDivide: return FloorDivide(x[0], x[1]);
    case ShapeOpcode::kModulo: return FloorModulo(x[0], x[1]);
    case ShapeOpcode::kMinimum: return Min(x[0], x[1]);
    case ShapeOpcode::kMaximum: return Max(x[0], x[1]);
    case ShapeOpcode::kLess: return Cast(DType::kInt64, x[0] < x[1]);
    case ShapeOpcode::kEqual: return Cast(DType::kInt64, Eq(x[0], x[1]));
    case ShapeOpcode::kSelect: return Select(Cast(DType::kBool, x[0]), x[1], x[2]);
    default: return x[0] * x[1];
  }
}

class Substitution {
 public:
  Substitution(absl::Span<const Dim> variables, absl::Span<const Expr> values) {
    for (size_t i = 0; i < variables.size(); ++i) {
      if (!variables[i].constant() && values[i].size() != variables[i]) {
        values_.emplace(variables[i], Cast(DType::kInt64, values[i]));
      }
    }
  }

  Expr operator()(Expr expr) {
    if (std::ranges::none_of(expr.indices(), [&](Dim index) { return values_.contains(index); })) {
      return expr;
    }
    if (auto found = done_.find(expr); found != done_.end()) return found->second;
    const Expr result = SubstituteAfresh(expr);
    done_.emplace(expr, result);
    return result;
  }

 private:
  Expr SubstituteAfresh(Expr expr) {
    if (const std::optional<Dim> size = expr.size()) return Cast(expr.dtype(), InSize(*size));
    if (expr.op() == kIf) {
      const std::optional<Scalar> test = (*this)(expr.operand(0)).constant();
      if (test) return (*this)(expr.operand(test->bits != 0 ? 1 : 2));
    }
    if (expr.op() == kReduce && values_.contains(expr.variable())) {
      Substitution inner({}, {});
      inner.values_ = values_;
      inner.values_.erase(expr.variable());
      return Rebuild(expr, {inner(expr.operand(0))});
    }
    std::vector<Expr> operands;
    for (Expr operand : expr.operands()) operands.push_back((*this)(operand));
    return Rebuild(expr, std::move(operands));
  }

  Expr InSize(Dim size) {
    if (std::ranges::all_of(size.indices(),
                            [&](Dim index) { return ValueOf(index).size().has_value(); })) {
      return ReplaceIndices(size, [&](Dim index) { return ValueOf(index).size().value_or(index); });
    }
    // An index that comes from data is no Dim, so the size is spelt out as scalar operations.
    if (size.kind() == Dim::Kind::kIndex) return ValueOf(size);
    const DimStep step = Decompose(size);
    std::vector<Expr> operands;
    for (Dim operand : step.operands) operands.push_back((*this)(operand));
    return ApplyShapeOpcode(step.opcode, operands);
  }

  Expr ValueOf(Dim index) const {
    const auto found = values_.find(index);
    return found == values_.end() ? Expr(index) : found->second;
  }

  absl::flat_hash_map<Dim, Expr> values_;
  absl::flat_hash_map<Expr, Expr> done_;
};

void ForEachPart(Expr expr, absl::FunctionRef<void(Expr)> visit, absl::flat_hash_set<Expr>& seen) {
  if (!seen.insert(expr).second) return;
  for (Expr operand : expr.operands()) ForEachPart(operand, visit, seen);
  visit(expr);
}

}  // namespace

Expr Rebuild(Expr expr, std::vector<Expr> operands) {
  switch (expr.op()) {
    case kConstant:
    case kSize:
    case kTile: return expr;
    case kLoad: return Load(expr.tensor(), std::move(operands));
    case kReduce: return ReduceOver(expr.combine(), expr.variable(), operands[0]);
    case kFault:
      return Intern({.op = kFault,
                     .dtype = expr.dtype(),
                     .operands = std::move(operands),
                     .fault = &expr.fault()});
    case kMath: return Apply(expr.function(), std::move(operands));
    case kCast: return Cast(expr.dtype(), operands[0]);
    case kBitcast: return Bitcast(expr.dtype(), operands[0]);
    default: return Apply(expr.op(), std::move(operands));
  }
}

Expr Rewrite(Expr expr, absl::FunctionRef<Expr(Expr)> rule) { return Rewriter(rule)(expr); }

Expr Replace(Expr expr, Expr part, Expr replacement) {
  return Rewrite(expr, [&](Expr candidate) { return candidate == part ? replacement : candidate; });
}

Expr Substitute(Expr expr, absl::Span<const Dim> variables, absl::Span<const Expr> values) {
  return Substitution(variables, values)(expr);
}

Expr PartOfReduction(Expr reduce, Expr first, Dim count) {
  return Reduce(reduce.combine(), count, [&](Expr k) {
    return Substitute(reduce.operand(0), {reduce.variable()}, {first + k});
  });
}

void ForEachPart(Expr expr, absl::FunctionRef<void(Expr)> visit) {
  absl::flat_hash_set<Expr> seen;
  ForEachPart(expr, visit, seen);
}

std::vector<Expr> Loads(Expr expr) {
  std::vector<Expr> loads;
  if (!expr.Contains(kLoad)) return loads;
  ForEachPart(expr, [&](Expr part) {
    if (part.op() == kLoad) loads.push_back(part);
  });
  return loads;
}

bool LoadsAlongRows(Expr expr, Dim variable) {
  return std::ranges::any_of(Loads(expr), [&](Expr load) {
    return !load.operands().empty() && load.operands().back().DependsOn(variable);
  });
}

int Cost(Expr expr) {
  int cost = 0;
  ForEachPart(expr, [&](Expr part) {
    if (IsScalarOp(part.op())) cost += Info(part.op()).cost;
    if (part.op() == kMath) cost += kMathCost;
    if (part.op() == kReduce) ++cost;
  });
  return cost;
}

}  // namespace limber
