#pragma once

#include "compiler/ir/builder.h"

// Pooling to a given size. Bin i of n on an axis of `size` runs from floor(i * size / n) up to
// ceil((i + 1) * size / n), so bins may overlap. An image is [batch, channel, spatial axes...].
namespace limber {

Value AverageOfBins(Builder& op, Value x, const Shape& bins);

// NaN if any pixel is.
Value MaximumOfBins(Builder& op, Value x, const Shape& bins);

// Where in its channel, in row-major order, each of those `maxima` first lies.
Value PositionsInBins(Builder& op, Value x, Value maxima);

}  // namespace limber
