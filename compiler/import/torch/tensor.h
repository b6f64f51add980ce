#pragma once

#include <functional>
#include <memory>

#include "compiler/import/torch/node.h"
#include "compiler/import/torch/program.h"
#include "compiler/ir/builder.h"

namespace limber::torch_import {

// PyTorch's mutable tensor, over the IR's immutable values. One that owns its memory holds the
// value that it now has. A view holds the way from its parent, and follows it again after any
// write.
class Tensor : public std::enable_shared_from_this<Tensor> {
 public:
  using Pointer = std::shared_ptr<Tensor>;
  // Only moves elements, unless it comes with a WriteBack.
  using View = std::function<Value(Builder& op, Value parent)>;

  static Pointer Owning(Value value, const TensorRecord* record);
  // `value` is what `view` now gives.
  Pointer Viewed(View view, Value value, WriteBack write_back = nullptr);

  Value Read(Builder& op);
  // `value` has this tensor's type.
  void Write(Builder& op, Value value);

  const Type& type() const { return value_.type(); }
  Pointer owner() { return owner_ != nullptr ? owner_ : shared_from_this(); }
  const TensorRecord* record() const { return record_; }  // of an owner
  int writes() const { return writes_; }                  // to an owner, through any view

 private:
  // What this would be if `ancestor` had that value.
  Value ViewOf(Builder& op, const Tensor& ancestor, Value value) const;

  Value value_;
  int writes_ = 0;  // for a view, those that `value_` has seen
  const TensorRecord* record_ = nullptr;
  Pointer owner_;
  Pointer parent_;
  View view_;
  WriteBack write_back_ = nullptr;
};

}  // namespace limber::torch_import
