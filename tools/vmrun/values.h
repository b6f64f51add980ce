#pragma once

#include <optional>
#include <string>

#include "vm/tensor.h"

namespace limber::vmrun {

// The type, the shape and the first elements: "float32[2, 3] = 0.5, 1, ...".
std::string Summarize(const OwnedValue& value);

// Floats match when |got - expected| <= absolute + relative * |expected|.
struct Tolerance {
  std::optional<double> relative;  // By default it depends on the dtype.
  double absolute = 1e-7;
};

// Says how two values differ; empty when they agree. NaN matches NaN, and an infinity itself.
std::string Difference(const OwnedValue& got, const OwnedValue& expected,
                       const Tolerance& tolerance);

}  // namespace limber::vmrun
