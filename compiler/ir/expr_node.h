#pragma once

#include <vector>

#include "compiler/ir/expr.h"

// How an Expr is stored, for the files that build them.
namespace limber {

struct ExprNode {
  // What identifies it.
  Op op;
  DType dtype;
  std::vector<Expr> operands;
  uint64_t bits = 0;  // a constant, a Math function, or a reduction's Op
  Dim dim;            // a size, or a reduction's variable
  Value tensor;
  const FaultText* fault = nullptr;

  // What follows from that.
  uint32_t id = 0;
  uint64_t contained_ops = 0;
  std::vector<Dim> indices;
};

// Builds exactly what it is told, without simplifying.
Expr Intern(ExprNode description);

}  // namespace limber
