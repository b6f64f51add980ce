#pragma once

#include <optional>

#include "compiler/ir/builder.h"

namespace limber {

// Random numbers for one operator. Each is a hash of its position and of a key that is drawn anew
// whenever the operator runs, so they do not depend on threads or on what is fused with them.
class RandomSource {
 public:
  // With a seed, each new session gives the same series of results.
  RandomSource(Builder& op, std::optional<double> seed);

  // One number for each index of `shape`, in the ComputeType of `dtype`.
  // The uniform ones lie in [0, 1), even once rounded to `dtype`.
  Expr Uniform(DType dtype, const Shape& shape, const Index& at) const;
  Expr Normal(DType dtype, const Shape& shape, const Index& at) const;
  // These have a mean of 1, and are never 0.
  Expr Exponential(DType dtype, const Shape& shape, const Index& at) const;

 private:
  Expr key_;
};

// 1 with each element's probability, and else 0.
Value Bernoulli(Builder& op, const RandomSource& random, Value probabilities, DType dtype);

// For each row of `weights`, `count` classes drawn with chances in those proportions. A row that
// has no such meaning fails the run.
Value DrawClasses(Builder& op, const RandomSource& random, Value weights, Dim count,
                  bool with_replacement);

// For each row of unnormalised log-probabilities, `count` classes drawn with replacement.
Value Multinomial(Builder& op, const RandomSource& random, Value logits, Dim count, DType dtype);

struct Dropped {
  Value result;
  Value kept;
};
// Zeroes each element with probability `ratio`, and scales the others to keep the mean.
Dropped Dropout(Builder& op, const RandomSource& random, Value x, Expr ratio);

}  // namespace limber
