#pragma once

#include "compiler/ir/builder.h"

namespace limber {

// The numbers of elements before, along and after an axis, which may come from data.
Shape SizesAround(Builder& op, const Shape& shape, Dim axis);

struct ScanOptions {
  bool exclusive = false;  // leaves each element out of its own total
  bool reverse = false;
  bool always_in_float64 = false;  // otherwise only long sums and products are
};

// The running totals along `axis`, by kAdd, kMultiply, kMinimum or kMaximum.
Value Accumulate(Builder& op, Value x, Dim axis, Op combine, ScanOptions options = {});

// The logarithms of the running sums of exp(x).
Value AccumulateLogSumExp(Builder& op, Value x, Dim axis);

// The length of the first axis, which all must share.
Dim CommonLength(Builder& op, const Values& tensors);

// Runs `body` on the states and each row of `scanned`. Its further results are stacked.
Values ScanRows(Builder& op, const Values& states, const Values& scanned,
                absl::FunctionRef<Values(const Values&)> body);

}  // namespace limber
