#pragma once

#include "compiler/backends/routine_call.h"

namespace limber {

// What every target's attention gives: the heads side by side, which is how the projection that
// follows wants them.
class AttentionPlan {
 public:
  AttentionPlan(const composite::Attention& attention, Value result);

  // [sequences, queries, heads, features]
  Shape shape() const;
  Dim flops() const;

  // The Composite's result, from the element at an index into shape().
  Value Result(Builder& op, Builder::Element element) const;

 private:
  const composite::Attention& attention_;
  Value result_;
  std::vector<Axes> lists_;  // the result's axes that make up each of shape()
};

}  // namespace limber
