#pragma once

#include "compiler/ir/builder.h"

namespace limber {

// The numbers of elements before, along and after an axis, which may come from data.
Shape SizesAround(Builder& op, const Shape& shape, Dim axis);

struct ScanOptions {
  bool exclusive = false;  // leaves each element out of its own total
  bool reverse = false;
};

// The running totals along `axis`, by kAdd, kMultiply, kMinimum or kMaximum.
Value Accumulate(Builder& op, Value x, Dim axis, Op combine, ScanOptions options = {});

}  // namespace limber
