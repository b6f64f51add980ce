#pragma once

#include "compiler/ir/builder.h"

// Diagonals of the matrices in the two axes of `plane`. They lie `offset` above the main one.
namespace limber {

// A view, whose last axis runs along the diagonal.
Value Diagonal(Builder& op, Value x, Dim offset, const Axes& plane);

// The inverse, in square matrices of zeros. The axes of `plane` are those of the result.
Value OnDiagonal(Builder& op, Value x, Dim offset, const Axes& plane);

}  // namespace limber
