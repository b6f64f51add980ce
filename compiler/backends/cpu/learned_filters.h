#pragma once

#include "compiler/ir/builder.h"

namespace limber {

// A bool of rank 0: whether none of a convolution's filters, along axis 0, looks designed by hand.
//
// Designed filters count, difference or average, and what follows them relies on whole sums being
// whole and on empty windows giving exactly 0. Winograd's method keeps neither, while training
// cannot have relied on either.
Value AreLearned(Builder& op, Value filters);

}  // namespace limber
