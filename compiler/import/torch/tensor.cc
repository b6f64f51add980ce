#include "compiler/import/torch/tensor.h"

#include "compiler/ops/view_writing.h"

namespace limber::torch_import {

Tensor::Pointer Tensor::Owning(Value value, const TensorRecord* record) {
  auto tensor = std::make_shared<Tensor>();
  tensor->value_ = value;
  tensor->record_ = record;
  return tensor;
}

Tensor::Pointer Tensor::Viewed(View view, Value value, WriteBack write_back) {
  Pointer tensor = Owning(value, nullptr);
  tensor->owner_ = owner();
  tensor->writes_ = owner()->writes_;
  tensor->parent_ = shared_from_this();
  tensor->view_ = std::move(view);
  tensor->write_back_ = write_back;
  return tensor;
}

Value Tensor::Read(Builder& op) {
  if (owner_ != nullptr && writes_ != owner_->writes_) {
    value_ = view_(op, parent_->Read(op));
    writes_ = owner_->writes_;
  }
  return value_;
}

Value Tensor::ViewOf(Builder& op, const Tensor& ancestor, Value value) const {
  return this == &ancestor ? value : view_(op, parent_->ViewOf(op, ancestor, value));
}

void Tensor::Write(Builder& op, Value value) {
  if (write_back_ != nullptr) {
    parent_->Write(op, write_back_(op, parent_->Read(op), value));
  } else if (parent_ != nullptr) {
    // The furthest tensor of which this only moves elements.
    Tensor* base = parent_.get();
    while (base->parent_ != nullptr && base->write_back_ == nullptr) base = base->parent_.get();
    auto view = [&](Value whole) { return ViewOf(op, *base, whole); };
    base->Write(op, WriteThrough(op, base->Read(op), view, value));
  } else {
    ++writes_;
  }
  // Reading it back need not wait for the owner, whose update is often dead.
  value_ = value;
  writes_ = owner()->writes_;
}

}  // namespace limber::torch_import
