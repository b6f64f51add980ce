#pragma once

#include "compiler/ir/builder.h"

namespace limber {

// Of each square matrix in the last two axes.
Value Determinant(Builder& op, Value x);

}  // namespace limber
