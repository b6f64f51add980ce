#pragma once

#include "compiler/ir/builder.h"

namespace limber {

// For each of `values`, how many elements of a sorted row are less, or with `after_equals` not
// greater. `rows` is one list, or has a row for each row of `values`.
Value SearchSorted(Builder& op, Value rows, Value values, bool after_equals);

}  // namespace limber
