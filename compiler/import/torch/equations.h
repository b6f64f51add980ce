#pragma once

#include <optional>

#include "shapefn/dim.h"

namespace limber::torch_import {

struct Solution {
  Dim symbol;
  Dim value;

  // Whether `value` can stand in a signature: it is a number or a symbol.
  bool is_plain() const { return value.constant() || value.kind() == Dim::Kind::kSymbol; }
  Dim ApplyTo(Dim dim) const;
};

// Solves difference == 0 for the newest symbol that it makes a size which cannot be negative.
std::optional<Solution> Solve(Dim difference);

}  // namespace limber::torch_import
