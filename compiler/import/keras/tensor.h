#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "compiler/import/keras/json.h"
#include "compiler/ir/builder.h"

namespace limber::keras_import {

// A value and its mask. Keras hangs the mask on the Python object, and a layer may take it off
// again, so copies of a Tensor share theirs.
class Tensor {
 public:
  // Without a value, it is Python's None.
  Tensor(Value value = {}, Value mask = {})  // NOLINT(google-explicit-constructor)
      : value_(value), mask_(std::make_shared<Value>(mask)) {}

  // Whether `json` is a number, nested lists of numbers, or a serialised array.
  static bool IsConstant(const Json& json);
  static Tensor Constant(const Json& json);

  Value value() const { return value_; }
  Value mask() const { return *mask_; }
  void set_mask(Value mask) const { *mask_ = mask; }
  // Whether it takes the width of what it is combined with, as a Python number does.
  bool is_weak() const { return is_weak_; }

  // Itself, if it has that type already.
  Tensor As(Builder& op, DType dtype) const;

 private:
  Value value_;
  std::shared_ptr<Value> mask_;
  bool is_weak_ = false;
};

using Tensors = std::vector<Tensor>;

DType DTypeNamed(std::string_view name);

// `x` itself, if it has that type already.
Value As(Builder& op, Value x, DType dtype);

// The type in which to compute what is not a whole number.
inline DType RealType(DType dtype) { return IsFloat(dtype) ? dtype : DType::kFloat32; }

// The values, in the type that Keras promotes them to.
Values Promote(Builder& op, const Tensors& tensors);

}  // namespace limber::keras_import
