#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "compiler/ir/builder.h"

// Python's numbers. An int is an int64 Expr, a float a float64 and a bool a bool. Sizes, guards and
// the graph's own arithmetic on sizes all compute with these.
namespace limber::torch_import {

struct NumberFunction {
  static constexpr int kAnyCount = -1;  // two or more, combined from the left

  int arity;
  Expr (*apply)(Builder& op, const std::vector<Expr>& x);
};

// By Python's name, without the module: "add", "floordiv", "sym_max", "trunc".
const std::map<std::string_view, NumberFunction>& NumberFunctions();

Expr CallNumberFunction(Builder& op, std::string_view name, const std::vector<Expr>& operands);

Condition Truth(Builder& op, Expr number);

}  // namespace limber::torch_import
