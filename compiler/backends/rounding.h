#pragma once

#include "compiler/ir/builder.h"

// Rounding float32 factors to integers, as a precision allows. Weights are [batches, depth,
// columns], and get a scale for each column. Activations get theirs in each run, so nothing is
// calibrated. An infinity or a NaN spoils all that shares its scale.
namespace limber {

// A smaller matrix is not worth rounding.
inline constexpr int64_t kLeastRoundedExtent = 32;

// The greatest magnitude along `axis`, or else a number whose reciprocal is still finite.
Value GreatestMagnitudes(Builder& op, const Shape& shape, int axis, Builder::Element x);

composite::Factor WeightsAsBytes(Builder& op, Value weights);

// With a scale and a zero point that the axes from `first_shared_axis` on share.
composite::Factor ActivationsAsBytes(Builder& op, Value x, int first_shared_axis);

// Both factors of a matmul as int16, with lengths so bounded that no sum can leave int32.
// Matmuls that name the same `family`, which holds all their weights, get equal left factors
// where that costs little accuracy.
std::pair<composite::Factor, composite::Factor> AsPairs(Builder& op, Value rows, Value weights,
                                                        Value family = {});

}  // namespace limber
