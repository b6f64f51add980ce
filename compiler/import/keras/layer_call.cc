#include "compiler/import/keras/layer_call.h"

#include <algorithm>

namespace limber::keras_import {

const LayerCall::Argument* LayerCall::Find(size_t position, std::string_view name) {
  for (size_t i = 0; i < arguments_.size(); ++i) {
    Argument& argument = arguments_[i];
    if (argument.name.empty() ? i == position : argument.name == name) {
      argument.is_read = true;
      return &argument;
    }
  }
  return nullptr;
}

Tensors LayerCall::inputs() {
  for (std::string_view name : {"inputs", "sequences", "x"}) {
    if (Tensors found = tensors(0, name); !found.empty()) return found;
  }
  Refuse("expected an input");
}

Tensor LayerCall::input() {
  const Tensors all = inputs();
  Expect(all.size() == 1, "expected one input, got ", all.size());
  return all[0];
}

Tensors LayerCall::tensors(size_t position, std::string_view name) {
  const Argument* argument = Find(position, name);
  return argument != nullptr ? argument->tensors : Tensors();
}

Tensor LayerCall::tensor(size_t position, std::string_view name) {
  const Tensors all = tensors(position, name);
  Expect(all.size() <= 1, "expected one tensor as '", name, "', got ", all.size());
  return all.empty() ? Tensor() : all[0];
}

const Json& LayerCall::literal(size_t position, std::string_view name) {
  const Argument* argument = Find(position, name);
  return argument != nullptr ? *argument->literal : Json::Null();
}

bool LayerCall::flag(size_t position, std::string_view name) {
  const Json& given = literal(position, name);
  return !given.is_null() && given.boolean();
}

Tensors LayerCall::all_positional() {
  Tensors all;
  for (size_t i = 0; i < arguments_.size() && arguments_[i].name.empty(); ++i) {
    all.push_back(tensor(i, "operand"));
  }
  return all;
}

Values LayerCall::masks(size_t position) {
  Values masks;
  for (const Tensor& given : tensors(position, "mask")) masks.push_back(given.value());
  const Tensors all = inputs();
  if (masks.empty()) {
    for (const Tensor& input : all) masks.push_back(input.mask());
  }
  masks.resize(all.size());
  return masks;
}

Value LayerCall::applied_mask(size_t position) {
  auto has_tensor = [](const Argument& x) { return !x.tensors.empty() && x.tensors[0].value(); };
  if (std::ranges::count_if(arguments_, has_tensor) == 1) return mask(position);
  return tensor(position, "mask").value();
}

void LayerCall::CastFloats(Builder& op, DType dtype) {
  for (Argument& argument : arguments_) {
    for (Tensor& tensor : argument.tensors) {
      if (tensor.value() && IsFloat(tensor.value().dtype())) tensor = tensor.As(op, dtype);
    }
  }
}

void LayerCall::ExpectAllRead() const {
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const Argument& argument = arguments_[i];
    if (argument.is_read || (argument.literal->is_null() && argument.tensors.empty())) continue;
    Expect(argument.name.empty(), "the argument '", argument.name, "' is not supported");
    Refuse("argument ", i, " is not supported; pass it by name");
  }
}

}  // namespace limber::keras_import
