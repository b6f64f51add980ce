#include "compiler/reference/expr_evaluator.h"

#include <algorithm>
#include <array>

#include "compiler/ir/index_map.h"

namespace limber::reference {

using enum absl::StatusCode;

void ExprEvaluator::Loop(Dim variable, absl::FunctionRef<void()> step) {
  if (variable == 0) return step();
  int64_t& moved_at = moved_at_[variable];
  const int64_t extent = environment_.Size(variable.extent());
  for (int64_t i = 0; i < extent; ++i) {
    environment_.Set(variable, i);
    moved_at = ++clock_;
    step();
  }
  environment_.Unset(variable);
}

void ExprEvaluator::ForEachIndex(const Shape& domain, absl::FunctionRef<void()> step) {
  if (ElementCount(environment_.Sizes(domain)) == 0) return;
  const Shape variables = LoopVariables(domain);
  auto nest = [&](auto& self, int axis) -> void {
    if (axis == domain.rank()) return step();
    Loop(variables[axis], [&] { self(self, axis + 1); });
  };
  nest(nest, 0);
}

ExprEvaluator::Part& ExprEvaluator::PartOf(Expr expr) {
  const auto [found, is_new] = parts_.try_emplace(expr);
  Part& part = found->second;
  if (!is_new) return part;
  part.expr = expr;
  for (Expr operand : expr.operands()) part.operands.push_back(&PartOf(operand));
  for (Dim index : expr.indices()) part.variables_moved_at.push_back(&moved_at_[index]);
  if (expr.op() == Op::kLoad) part.tensor = &environment_.GetArray(expr.tensor());
  return part;
}

const Estimate& ExprEvaluator::Evaluate(Part& part) {
  auto is_since = [&](const int64_t* time) { return *time > part.evaluated_at; };
  if (is_since(&forgotten_at_) || std::ranges::any_of(part.variables_moved_at, is_since)) {
    part.result = EvaluateAfresh(part);
    part.evaluated_at = clock_;
  }
  return part.result;
}

int64_t ExprEvaluator::Position(const Array& array, absl::Span<const Expr> index) {
  std::vector<Part*> parts;
  for (Expr at : index) parts.push_back(&PartOf(at));
  return Position(array, parts);
}

int64_t ExprEvaluator::Position(const Array& array, absl::Span<Part* const> index) {
  int64_t position = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    const int64_t at = Decided(Evaluate(*index[axis]));
    if (at < 0 || at >= array.shape[axis]) {
      throw Failure(kOutOfRange, "index ", at, " is outside axis ", axis, " of ",
                    DescribeTensor(array.dtype, array.shape));
    }
    position = position * array.shape[axis] + at;
  }
  return position;
}

Estimate ExprEvaluator::EvaluateAfresh(Part& part) {
  const Expr expr = part.expr;
  if (const std::optional<Scalar> constant = expr.constant()) return {*constant};
  if (const std::optional<Dim> size = expr.size()) {
    return {Scalar::FromInteger(expr.dtype(), environment_.Size(*size))};
  }
  switch (expr.op()) {
    case Op::kLoad: return part.tensor->elements[Position(*part.tensor, part.operands)];
    case Op::kTile: throw Failure(kInternal, "a tile is used outside a hook");
    case Op::kReduce: {
      Reduction reduction(expr.combine(), expr.dtype());
      Part& term = *part.operands[0];
      const bool of_products = expr.combine() == Op::kAdd && term.expr.op() == Op::kMultiply;
      Loop(expr.variable(), [&] {
        reduction.Add(of_products ? AsTermOfSum(Evaluate(term), Evaluate(*term.operands[0]),
                                                Evaluate(*term.operands[1]))
                                  : Evaluate(term));
      });
      return reduction.Total();
    }
    case Op::kFault: {
      const FaultText& fault = expr.fault();
      std::string text = absl::StrCat(fault.origin.text(), ": ", fault.pieces[0]);
      for (size_t i = 0; i < part.operands.size(); ++i) {
        absl::StrAppend(&text, Decided(Evaluate(*part.operands[i])), fault.pieces[i + 1]);
      }
      throw Failure(kInvalidArgument, text);
    }
    case Op::kIf: {
      const Estimate test = Evaluate(*part.operands[0]);
      if (expr.Contains(Op::kFault)) Decided(test);
      const Estimate taken = Evaluate(*part.operands[test.value.bits != 0 ? 1 : 2]);
      return test.is_exact() ? taken : Estimate{taken.value, Estimate::Certainty::kNone};
    }
    default: {
      std::array<Estimate, 3> operands;
      for (size_t i = 0; i < part.operands.size(); ++i) operands[i] = Evaluate(*part.operands[i]);
      return Apply(expr, {operands.data(), part.operands.size()}, environment_.target());
    }
  }
}

}  // namespace limber::reference
