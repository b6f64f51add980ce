#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/import/keras/tensor.h"

namespace limber::keras_import {

// The arguments of one call of a layer. One that the layer never asks for is refused.
class LayerCall {
 public:
  struct Argument {
    std::string name;  // empty if it is passed by position
    Tensors tensors;   // flattened, with constants and None among them
    const Json* literal = &Json::Null();
    bool is_read = false;
  };

  // Those passed by position come first.
  explicit LayerCall(std::vector<Argument> arguments) : arguments_(std::move(arguments)) {}
  static LayerCall On(Tensors inputs) {
    return LayerCall({Argument{.tensors = std::move(inputs)}});
  }

  // The first argument.
  Tensors inputs();
  Tensor input();

  // A parameter is known by its place in the signature of Python's `call`, and by its name.
  // One that is left out or None gives no tensors, an absent value, or null.
  Tensors tensors(size_t position, std::string_view name);
  Tensor tensor(size_t position, std::string_view name);
  const Json& literal(size_t position, std::string_view name);
  bool flag(size_t position, std::string_view name);
  Tensors all_positional();

  // One for each input: the argument `mask` if it is given, and else the inputs' own.
  Values masks(size_t position = kByName);
  Value mask(size_t position = kByName) { return masks(position)[0]; }
  // The mask that reaches Python's `call`. Keras only fills in the input's own where no other
  // argument is a tensor, so an initial state makes a recurrent layer disregard it.
  Value applied_mask(size_t position);

  void CastFloats(Builder& op, DType dtype);
  void ExpectAllRead() const;

  static constexpr size_t kByName = SIZE_MAX;

 private:
  const Argument* Find(size_t position, std::string_view name);

  std::vector<Argument> arguments_;
};

}  // namespace limber::keras_import
