#pragma once

#include <optional>

#include "compiler/ir/builder.h"

namespace limber {

struct SuppressionOptions {
  Dim limit;                        // on the boxes kept for each batch and class
  Expr max_overlap;                 // intersection over union
  std::optional<Expr> score_above;  // what a box must score to be considered
  // Whether a box is its centre and its size, instead of two opposite corners.
  bool centered = false;
};

// Greedy suppression of `boxes`, [batch, boxes, 4], by `scores`, [batch, classes, boxes]. Gives a
// row of batch, class and box for each that is kept, by falling score within each class.
Value NonMaxSuppression(Builder& op, Value boxes, Value scores, const SuppressionOptions& options);

}  // namespace limber
