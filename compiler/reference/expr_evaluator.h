#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/functional/function_ref.h"
#include "compiler/reference/environment.h"

namespace limber::reference {

// Evaluates the expressions of one node. A part is evaluated when it is needed, and then again only
// once a loop variable of its own has moved.
class ExprEvaluator {
 public:
  explicit ExprEvaluator(Environment& environment) : environment_(environment) {}

  // Calls `step` for each index of `domain` in row-major order, with its loop variables set.
  void ForEachIndex(const Shape& domain, absl::FunctionRef<void()> step);

  Estimate Evaluate(Expr expr) { return Evaluate(PartOf(expr)); }
  // Where `index` is in `array`.
  int64_t Position(const Array& array, absl::Span<const Expr> index);

  // For when a tensor has changed.
  void ForgetLoads() { forgotten_at_ = ++clock_; }

 private:
  struct Part {
    Expr expr;
    std::vector<Part*> operands;
    std::vector<const int64_t*> variables_moved_at;
    const Array* tensor = nullptr;
    Estimate result;
    int64_t evaluated_at = -1;
  };

  void Loop(Dim variable, absl::FunctionRef<void()> step);
  Part& PartOf(Expr expr);
  const Estimate& Evaluate(Part& part);
  Estimate EvaluateAfresh(Part& part);
  int64_t Position(const Array& array, absl::Span<Part* const> index);

  Environment& environment_;
  absl::node_hash_map<Expr, Part> parts_;
  absl::node_hash_map<Dim, int64_t> moved_at_;
  int64_t clock_ = 0;
  int64_t forgotten_at_ = 0;
};

}  // namespace limber::reference
