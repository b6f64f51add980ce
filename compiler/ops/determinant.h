#pragma once

#include "compiler/ir/builder.h"

// Of each square matrix in the last two axes.
namespace limber {

Value Determinant(Builder& op, Value x);

struct SignAndLogarithm {
  Value sign;       // 0 for a singular matrix, and for one with a NaN
  Value logarithm;  // of the magnitude
};
SignAndLogarithm LogDeterminant(Builder& op, Value x);

}  // namespace limber
