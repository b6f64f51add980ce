#pragma once

#include "compiler/ir/builder.h"

// Tensors that are made from sizes and positions.
namespace limber {

// Requires that sizes from the model or its data are a valid shape, and gives them in a form that
// is provably not negative.
Shape ValidShape(Builder& op, Shape sizes);

// The tensor of int64 or bool whose elements, in row-major order, are `sizes`.
Value FromSizes(Builder& op, const Shape& sizes, const Shape& shape, DType dtype = DType::kInt64);

// start, start + step, ... up to but without limit. The three are scalars of one type.
Value Arange(Builder& op, Expr start, Expr limit, Expr step);

// Ones on the diagonal that lies `offset` above the main one.
Value Eye(Builder& op, DType dtype, Dim rows, Dim columns, Dim offset);

// Keeps what lies on and above (or below) that diagonal of each matrix, and zeroes the rest.
Value Triangle(Builder& op, Value x, Dim offset, bool upper);

// A new axis of `depth` classes: `on` at each index's class, and `off` elsewhere. With
// `wrap_negative` an index may count from the end; one that is out of range turns nothing on.
Value OneHot(Builder& op, Value indices, Dim depth, int64_t axis, Expr off, Expr on,
             bool wrap_negative);

}  // namespace limber
