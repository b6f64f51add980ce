#pragma once

#include <optional>
#include <vector>

#include "compiler/ir/expr.h"

// Tests on positions, such as whether a tap lies in the image.
namespace limber {

// The tests that must all hold for `test` to.
std::vector<Expr> Conjuncts(Expr test);

// A test that holds where `slack` is 0 or more.
struct LinearTest {
  Expr slack;
  int64_t slope;  // of the slack, for each step of the variable
};
// Absent unless `test` compares integers whose difference moves evenly along `variable`.
std::optional<LinearTest> AsLinearTest(Expr test, Dim variable);

}  // namespace limber
