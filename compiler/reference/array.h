#pragma once

#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "compiler/reference/estimate.h"
#include "vm/tensor.h"

namespace limber::reference {

// A tensor, in row-major order.
struct Array {
  DType dtype;
  std::vector<int64_t> shape;
  std::vector<Estimate> elements;
};

using SharedArray = std::shared_ptr<const Array>;
using Arrays = std::vector<SharedArray>;

// Like OwnedValue: an absent optional, a tensor or a sequence.
using Datum = std::variant<std::monostate, SharedArray, Arrays>;

int64_t ElementCount(absl::Span<const int64_t> shape);

SharedArray ToArray(TensorView tensor);
Datum ToDatum(const OwnedValue& value);

// Says how `actual` differs from all that `expected` admits, if it does.
absl::Status Compare(const Datum& expected, const OwnedValue& actual);

}  // namespace limber::reference
