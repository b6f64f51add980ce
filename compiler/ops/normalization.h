#pragma once

#include "compiler/ir/builder.h"

// The normalisations. They compute in the ComputeType of `x`, and any scale or bias may be absent.
namespace limber {

// Over some axes, which stay with size 1. The variance is that of the population.
struct Moments {
  Value mean;
  Value variance;
};
Moments MomentsOf(Builder& op, Value x, const Axes& axes);

struct Normalized {
  Value result;
  Value mean;
  Value inverse_deviation;
};

// These two normalise over the axes from `first_axis` on. Scale and bias broadcast to `x`.
Normalized LayerNorm(Builder& op, Value x, int64_t first_axis, Value scale, Value bias,
                     double epsilon);
Value RmsNorm(Builder& op, Value x, int64_t first_axis, Value scale, double epsilon, DType dtype);

// In these three, axis 1 of `x` is the channel, and the other arguments have an element for each.
// Those of BatchNorm may instead have the shape of a whole sample.
Value BatchNorm(Builder& op, Value x, const Moments& moments, Value scale, Value bias,
                double epsilon);
Value InstanceNorm(Builder& op, Value x, Value scale, Value bias, double epsilon);
Value GroupNorm(Builder& op, Value x, Dim groups, Value scale, Value bias, double epsilon);

// (x - mean) / (deviation + epsilon)
Value Standardize(Builder& op, Value x, const Axes& axes, double epsilon);

// Divides by the 1-norm or 2-norm along `axis`. A row of zeros stays so.
Value LpNormalize(Builder& op, Value x, int64_t axis, int64_t order);

}  // namespace limber
