#include "compiler/import/torch/tensor.h"

#include "compiler/ops/view_writing.h"

namespace limber::torch_import {

Tensor::Pointer Tensor::Owning(Value value, const TensorRecord* record) {
  auto tensor = std::make_shared<Tensor>();
  tensor->value_ = value;
  tensor->record_ = record;
  return tensor;
}

Tensor::Pointer Tensor::Viewed(View view, Value value) {
  Pointer tensor = Owning(value, nullptr);
  tensor->owner_ = owner();
  tensor->writes_ = owner()->writes_;
  tensor->parent_ = shared_from_this();
  tensor->view_ = std::move(view);
  return tensor;
}

Value Tensor::Read(Builder& op) {
  if (owner_ != nullptr && writes_ != owner_->writes_) {
    value_ = view_(op, parent_->Read(op));
    writes_ = owner_->writes_;
  }
  return value_;
}

Value Tensor::ViewOf(Builder& op, Value owned) const {
  return owner_ == nullptr ? owned : view_(op, parent_->ViewOf(op, owned));
}

void Tensor::Write(Builder& op, Value value) {
  if (owner_ != nullptr) {
    auto view = [&](Value owned) { return ViewOf(op, owned); };
    owner_->value_ = WriteThrough(op, owner_->value_, view, value);
  }
  // Reading it back need not wait for the owner, whose update is often dead.
  value_ = value;
  writes_ = ++owner()->writes_;
}

}  // namespace limber::torch_import
