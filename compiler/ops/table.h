#pragma once

#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "compiler/ir/value.h"

// Constants that the compiler works out as arrays of C++ numbers.
namespace limber {

// A constant that takes over the memory of `items`, which are numbers of `dtype` or structs of
// them.
template <typename Item>
Value Table(DType dtype, Shape shape, std::vector<Item> items) {
  const auto owner = std::make_shared<const std::vector<Item>>(std::move(items));
  const auto* first = reinterpret_cast<const std::byte*>(owner->data());
  return Value::Constant(dtype, std::move(shape), {first, owner->size() * sizeof(Item)}, owner);
}

template <typename Number>
  requires std::is_signed_v<Number> && (sizeof(Number) >= 4)
Value Table(Shape shape, std::vector<Number> numbers) {
  constexpr bool kIsWide = sizeof(Number) == 8;
  const DType dtype = std::is_integral_v<Number> ? (kIsWide ? DType::kInt64 : DType::kInt32)
                                                 : (kIsWide ? DType::kFloat64 : DType::kFloat32);
  return Table(dtype, std::move(shape), std::move(numbers));
}

template <typename Number>
Value List(std::vector<Number> numbers) {
  Shape shape = {Dim(numbers.size())};
  return Table(std::move(shape), std::move(numbers));
}

// The elements of a constant, converted.
template <typename Number>
std::vector<Number> NumbersIn(Value constant) {
  const DType dtype = constant.dtype();
  const absl::Span<const std::byte> bytes = constant.bytes();
  std::vector<Number> numbers(bytes.size() / ByteSize(dtype));
  for (size_t i = 0; i < numbers.size(); ++i) {
    const Scalar element = Scalar::Read(dtype, &bytes[i * ByteSize(dtype)]);
    numbers[i] = IsFloat(dtype) ? static_cast<Number>(element.real())
                                : static_cast<Number>(element.integer());
  }
  return numbers;
}

}  // namespace limber
