#pragma once

#include <string>

#include "absl/log/check.h"
#include "compiler/ir/builder.h"
#include "kernels/cpu/routines.h"
#include "kernels/cuda/abi.h"

// Calling a routine through the struct that declares its arguments.
namespace limber {

// A tensor for a pointer to `Element`. Without one, the pointer is null.
template <typename Element>
class Pointer {
 public:
  Pointer() = default;
  Pointer(Value tensor) : tensor_(tensor) {  // NOLINT(google-explicit-constructor)
    if constexpr (!std::is_void_v<Element>) {
      CHECK(!tensor || (ByteSize(tensor.dtype()) == sizeof(Element) &&
                        IsFloat(tensor.dtype()) == std::is_floating_point_v<Element>))
          << "a routine was given " << ToString(tensor.type());
    }
  }

  Value tensor() const { return tensor_; }

 private:
  Value tensor_;
};

namespace symbolic {

Dim Of(std::type_identity<int64_t>);
template <Choice Enum>
Enum Of(std::type_identity<Enum>);
template <typename Element>
Pointer<Element> Of(std::type_identity<Element*>);
primitive::Call::Hook Of(std::type_identity<cpu::TileHook>);
primitive::Call::Matrices Of(std::type_identity<cpu::Matrices>);
primitive::Call::Matrices Of(std::type_identity<cuda::Matrices>);

}  // namespace symbolic

// What stands for an argument of type T while its value is not yet known.
template <typename T>
using Symbolic = decltype(symbolic::Of(std::type_identity<T>()));

template <typename T>
concept StoredAsItIs = std::same_as<T, Dim> || std::same_as<T, primitive::Call::Matrices> ||
                       std::same_as<T, primitive::Call::Hook>;

// `results` are the new Values among the arguments that the routine writes, the main one first.
void AddCall(Builder& op, primitive::Call call, Values results, Device device);

void CallRoutine(Builder& op, std::string routine, const auto& arguments, Dim flops, Values results,
                 Device device = Device::kCpu) {
  primitive::Call call = {.routine = std::move(routine), .flops = flops};
  auto add = [&](const std::string& name, auto value) { call.arguments.push_back({name, value}); };
  ForEachField(
      arguments,
      Overloaded{[&](const std::string& name, const StoredAsItIs auto& field) { add(name, field); },
                 [&](const std::string& name, Choice auto field) {
                   add(name, Dim(static_cast<int64_t>(field)));
                 },
                 [&]<typename Element>(const std::string& name, Pointer<Element> field) {
                   add(name, field.tensor());
                 }});
  AddCall(op, std::move(call), std::move(results), device);
}

using ArgumentCursor = std::vector<primitive::Call::Argument>::const_iterator;

// The inverse, for a routine that is generated: the struct whose fields start at `next`.
template <typename Arguments>
Arguments ReadArguments(ArgumentCursor& next) {
  Arguments arguments;
  ForEachField(arguments,
               Overloaded{[&]<StoredAsItIs Field>(std::string_view, Field& field) {
                            field = std::get<Field>(next++->value);
                          },
                          [&]<Choice Field>(std::string_view, Field& field) {
                            field =
                                static_cast<Field>(std::get<Dim>(next++->value).constant_term());
                          },
                          [&]<typename Element>(std::string_view, Pointer<Element>& field) {
                            field = std::get<Value>(next++->value);
                          }});
  return arguments;
}

template <typename Arguments>
Arguments ArgumentsOf(const primitive::Call& call) {
  auto first = call.arguments.begin();
  return ReadArguments<Arguments>(first);
}

// A tensor of [batches, rows, columns], which ReadMatricesInPlace may find in memory already.
primitive::Call::Matrices DenseMatrices(Value tensor);

// A hook that gives the elements of a tensor, or of whatever is fused into it.
primitive::Call::Hook ReadingHook(Value tensor);

// A hook that stores a routine's tiles in a new tensor of shape `domain`, until FuseEpilogues finds
// it more to do. They are float32 or int32.
primitive::Call::Hook StoringHook(const Shape& domain, DType dtype = DType::kFloat32);

// Two for each multiply-add, saturating.
Dim Flops(const Shape& extents);

}  // namespace limber
