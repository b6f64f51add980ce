#include "compiler/import/torch/weights.h"

#include <cstring>

namespace limber::torch_import {
namespace {

constexpr int64_t kMaxElements = int64_t{1} << 36;

Dim Fixed(const RecordedSize& size) {
  const int64_t number = size.example.value_or(-1);
  Expect(0 <= number && number <= kMaxElements, "expected sizes and strides from 0 to ",
         kMaxElements, ", got ", size.formula);
  return number;
}

int64_t Number(Dim size) { return size.constant().value_or(Range::kHighest); }

}  // namespace

Expr Weights::Strided::Position(const Index& at) const {
  Expr position = Dim(0);
  for (int axis = 0; axis < at.rank(); ++axis) position = position + at[axis] * strides[axis];
  return position;
}

bool Weights::Strided::IsRowMajor() const {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != Product(shape.From(axis + 1))) {
      return Product(shape) == 0;
    }
  }
  return true;
}

Weights::Strided Weights::Locate(const StoredTensor& stored) {
  const TensorRecord& record = stored.record;
  Strided strided;
  Dim count = 1;
  Dim span = 1;
  for (size_t axis = 0; axis < record.sizes.size(); ++axis) {
    const Dim size = strided.shape.emplace_back(Fixed(record.sizes[axis]));
    const Dim stride = strided.strides.emplace_back(Fixed(record.strides[axis]));
    count = MultiplySaturating(count, size);
    span = AddSaturating(span, MultiplySaturating(Max(size - 1, 0), stride));
  }
  Expect(Number(count) <= kMaxElements, "expected at most ", kMaxElements, " elements, got shape ",
         strided.shape);
  if (count == 0) {
    strided.memory = Value::Constant(record.dtype, {0}, {});
    return strided;
  }

  std::shared_ptr<const std::string>& bytes = entries_[stored.entry];
  if (bytes == nullptr) bytes = archive_.Read(stored.entry);
  Expect(!bytes->empty(), "its elements were not saved, as for a model on the meta device");
  const int64_t width = ByteSize(record.dtype);
  const int64_t offset = Number(Fixed(record.offset));
  Expect(Number(span) <= std::ssize(*bytes) / width - offset, "it reaches past the ", bytes->size(),
         " bytes of entry '", stored.entry, "'");
  const auto* first = reinterpret_cast<const std::byte*>(bytes->data()) + offset * width;
  strided.memory =
      Value::Constant(record.dtype, {span}, absl::MakeSpan(first, Number(span) * width), bytes);
  return strided;
}

Value Weights::Read(Builder& op, const StoredTensor& stored) {
  const Strided strided = Locate(stored);
  if (strided.IsRowMajor()) return ReadRowMajor(stored);
  return op.Generate(stored.record.dtype, strided.shape,
                     [&](const Index& at) { return strided.memory[{strided.Position(at)}]; });
}

Value Weights::ReadRowMajor(const StoredTensor& stored) {
  const Strided strided = Locate(stored);
  const Value memory = strided.memory;
  if (strided.IsRowMajor()) {
    return Value::Constant(memory.dtype(), strided.shape, memory.bytes(), memory.owner());
  }
  const int64_t width = ByteSize(memory.dtype());
  const int64_t count = Number(Product(strided.shape));
  auto bytes = std::make_shared<std::vector<std::byte>>(count * width);
  for (int64_t to = 0; to < count; ++to) {
    int64_t from = 0;
    int64_t rest = to;
    for (int axis = strided.shape.rank() - 1; axis >= 0; --axis) {
      from += rest % Number(strided.shape[axis]) * Number(strided.strides[axis]);
      rest /= Number(strided.shape[axis]);
    }
    std::memcpy(&(*bytes)[to * width], &memory.bytes()[from * width], width);
  }
  return Value::Constant(memory.dtype(), strided.shape, *bytes, bytes);
}

std::string Weights::Identity(const StoredTensor& stored) {
  const TensorRecord& record = stored.record;
  std::string text = absl::StrCat(stored.entry, " ", record.dtype, " ", record.offset.formula);
  for (size_t axis = 0; axis < record.sizes.size(); ++axis) {
    absl::StrAppend(&text, " ", record.sizes[axis].formula, ":", record.strides[axis].formula);
  }
  return text;
}

}  // namespace limber::torch_import
