#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/import/torch/program.h"
#include "compiler/ir/builder.h"

// The formulas in a .pt2 file. Guards and ranges are infix Python, and sizes are SymPy's
// constructor text, which is Python too.
namespace limber::torch_import {

// What the names in a formula mean. Each may refuse.
class Vocabulary {
 public:
  virtual ~Vocabulary() = default;

  virtual Expr Symbol(const std::string& name) = 0;
  // L['x'][0] is a number that was passed, and L['x'][0].size()[2] an axis of a tensor.
  virtual Expr Input(const InputPath& path) { Refuse("a size cannot name an input"); }
  virtual Dim InputSize(const InputPath& path, int axis) { return InputShape(path)[axis]; }
  virtual Shape InputShape(const InputPath& path) { Refuse("a size cannot name an input"); }
};

Expr EvaluateFormula(Builder& op, std::string_view text, Vocabulary& vocabulary);

// Left minus right, if the whole formula is an equation of integers.
std::optional<Dim> EquationDifference(Builder& op, std::string_view text, Vocabulary& vocabulary);

}  // namespace limber::torch_import
