#pragma once

#include "compiler/ir/builder.h"
#include "compiler/passes/editing.h"

namespace limber {

// The factor whose element is `element`, over the loop variables of `shape`. It keeps the narrowest
// values that the element is made from, if their scale and zero point are the same along
// `shared_axes`.
composite::Factor FactorOf(Builder& op, const Shape& shape, Expr element, const Axes& shared_axes,
                           const ComputableValues& computable);

// The same for the right factor of a matmul. If it is constant, its scale and zero point may also
// change from one block of the depth to the next.
composite::Factor RightFactorOf(Builder& op, const Shape& shape, Expr element,
                                const ComputableValues& computable);

}  // namespace limber
