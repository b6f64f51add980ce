#pragma once

#include <optional>

#include "compiler/ir/builder.h"

namespace limber {

enum class LossReduction : uint8_t { kMean, kSum, kNone };

struct LossOptions {
  Value weights;  // one for each class, if any
  std::optional<int64_t> ignored_label;
  // A mean divides by the weight of the labels that are not ignored.
  LossReduction reduction = LossReduction::kMean;
};

// `log_probabilities` is [batch, classes, ...] and `labels` [batch, ...]. A label that is neither a
// class nor ignored is a fault.
Value NegativeLogLikelihood(Builder& op, Value log_probabilities, Value labels,
                            const LossOptions& options);

}  // namespace limber
