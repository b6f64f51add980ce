#pragma once

#include "compiler/import/torch/node.h"
#include "compiler/ops/complex.h"

// Between complex numbers and the elements that hold them. See kPackedComplex.
namespace limber::torch_import {

Expr Pack(Complex z);
// It takes a real number too.
Complex Unpack(Expr element);

// From a complex tensor to a last axis of its two parts, or from a real one to an axis of one.
Value AsParts(Builder& op, Value x);
Value FromParts(Builder& op, Value parts);

Value Conjugate(Builder& op, Value x);

}  // namespace limber::torch_import
