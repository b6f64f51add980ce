#include "compiler/import/keras/tensor.h"

#include <algorithm>
#include <optional>

#include "compiler/ops/elementwise.h"

namespace limber::keras_import {
namespace {

bool IsArray(const Json& json) { return json.IsA("__numpy__") || json.IsA("__tensor__"); }

void CollectNumbers(const Json& json, const Shape& shape, std::vector<const Json*>& numbers) {
  if (shape.empty()) return numbers.push_back(&json);
  Expect(shape[0] == json.list().size(), "expected a constant whose rows are equally long");
  const Shape row = shape.From(1);
  for (const Json& item : json.list()) CollectNumbers(item, row, numbers);
}

DType WidestTypeOf(const std::vector<const Json*>& numbers) {
  Json::Kind kind = Json::Kind::kBool;
  for (const Json* number : numbers) kind = std::max(kind, number->kind());
  if (kind == Json::Kind::kBool) return DType::kBool;
  return kind == Json::Kind::kInteger ? DType::kInt64 : DType::kFloat64;
}

// Bools, then integers, then floats.
int Category(DType dtype) { return IsFloat(dtype) ? 2 : IsInteger(dtype) ? 1 : 0; }

DType Join(DType a, DType b) {
  if (a == b) return a;
  if (Category(a) != Category(b)) return Category(a) > Category(b) ? a : b;
  if (ByteSize(a) < ByteSize(b)) std::swap(a, b);
  if (ByteSize(a) > ByteSize(b) && !(IsUnsigned(a) && IsSigned(b))) return a;
  if (IsFloat(a)) return DType::kFloat32;
  Expect(ByteSize(a) < 8, "cannot combine ", a, " with ", b, "; cast one of them");
  return ByteSize(a) == 1 ? DType::kInt16 : ByteSize(a) == 2 ? DType::kInt32 : DType::kInt64;
}

}  // namespace

bool Tensor::IsConstant(const Json& json) {
  if (json.is_list()) return !json.list().empty() && std::ranges::all_of(json.list(), IsConstant);
  return json.is_number() || IsArray(json);
}

Tensor Tensor::Constant(const Json& json) {
  const Json& nested = IsArray(json) ? json["config"]["value"] : json;
  Shape shape;
  for (const Json* row = &nested; row->is_list(); row = row->list().data()) {
    shape.push_back(row->list().size());
    if (row->list().empty()) break;
  }
  Expect(shape.rank() <= kMaxRank, "expected a constant of at most ", kMaxRank, " axes");
  std::vector<const Json*> numbers;
  CollectNumbers(nested, shape, numbers);

  const DType dtype =
      IsArray(json) ? DTypeNamed(json["config"]["dtype"].text()) : WidestTypeOf(numbers);
  std::vector<Scalar> elements;
  for (const Json* number : numbers) {
    elements.push_back(number->kind() == Json::Kind::kReal
                           ? Scalar::FromReal(dtype, number->real())
                           : Scalar::FromInteger(dtype, number->integer()));
  }
  Tensor constant(Value::Constant(dtype, shape, elements));
  // Keras narrows NumPy's default types too.
  constant.is_weak_ = ByteSize(dtype) == 8;
  return constant;
}

Tensor Tensor::As(Builder& op, DType dtype) const {
  return value_.dtype() == dtype ? *this : Tensor(Convert(op, value_, dtype), mask());
}

DType DTypeNamed(std::string_view name) {
  for (const DTypeInfo& info : kDTypes) {
    if (info.name == name && info.bits >= 8 && info.dtype != DType::kString) return info.dtype;
  }
  Refuse("the dtype '", name, "' is not supported");
}

Value As(Builder& op, Value x, DType dtype) {
  return x.dtype() == dtype ? x : Convert(op, x, dtype);
}

Values Promote(Builder& op, const Tensors& tensors) {
  DType dtype = DType::kBool;
  for (const Tensor& tensor : tensors) {
    if (!tensor.is_weak()) dtype = Join(dtype, tensor.value().dtype());
  }
  for (const Tensor& tensor : tensors) {
    const DType own = tensor.value().dtype();
    if (Category(own) > Category(dtype)) dtype = IsFloat(own) ? DType::kFloat32 : DType::kInt32;
  }
  Values values;
  for (const Tensor& tensor : tensors) values.push_back(As(op, tensor.value(), dtype));
  return values;
}

}  // namespace limber::keras_import
