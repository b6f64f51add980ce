#pragma once

#include "compiler/ir/builder.h"

namespace limber {

// For sums and products that take their terms one after the other, and so drift: calls `compute`
// with the type to keep them in, which is float64 in the runs where they may be long.
inline Value InRunningType(Builder& op, DType dtype, Condition is_long,
                           absl::FunctionRef<Value(DType)> compute) {
  const bool may_drift = IsFloat(dtype) && dtype != DType::kFloat64;
  return op.If(
      Condition(may_drift) && is_long, [&] { return Values{compute(DType::kFloat64)}; },
      [&] { return Values{compute(dtype)}; })[0];
}

// A running float32 total of this many terms is still good to about 1e-5.
inline constexpr int64_t kMaxPlainTerms = 512;

}  // namespace limber
