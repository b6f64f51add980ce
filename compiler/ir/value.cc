#include "compiler/ir/value.h"

#include <deque>

#include "absl/base/no_destructor.h"
#include "compiler/ir/expr.h"
#include "compiler/ir/model_error.h"

namespace limber {

struct ValueState {
  Type type;
  Node* producer = nullptr;
  std::optional<absl::Span<const std::byte>> bytes;
  std::shared_ptr<const void> owner;
  std::vector<std::optional<Expr>> elements;
};

Value::Value(Type type) {
  Expect(type.shape.rank() <= kMaxRank, "expected a rank of at most ", kMaxRank, ", got ",
         type.shape.rank());
  static absl::NoDestructor<std::deque<ValueState>> states;
  state_ = &states->emplace_back(std::move(type));
}

Value Value::Constant(DType dtype, Shape shape, absl::Span<const std::byte> bytes,
                      std::shared_ptr<const void> owner) {
  Value value(Type{dtype, std::move(shape)});
  Expect(value.count() * ByteSize(dtype) == bytes.size(), "expected the elements of ", value.type(),
         ", got ", bytes.size(), " bytes");
  value.state_->bytes = bytes;
  value.state_->owner = std::move(owner);
  return value;
}

Value Value::Constant(DType dtype, Shape shape, absl::Span<const Scalar> elements) {
  auto bytes = std::make_shared<std::vector<std::byte>>(elements.size() * ByteSize(dtype));
  for (size_t i = 0; i < elements.size(); ++i) elements[i].Write(&(*bytes)[i * ByteSize(dtype)]);
  return Constant(dtype, std::move(shape), *bytes, bytes);
}

const Type& Value::type() const {
  Expect(state_ != nullptr, "a required input is missing");
  return state_->type;
}

const Shape& Value::shape() const {
  Expect(type().is_tensor(), "expected a tensor of known rank, got ", type());
  return type().shape;
}

Expr Value::operator[](const Index& at) const { return Load(*this, at); }

Node* Value::producer() const { return state_->producer; }
void Value::set_producer(Node* node) const { state_->producer = node; }

bool Value::is_constant() const { return state_->bytes.has_value(); }
absl::Span<const std::byte> Value::bytes() const {
  return state_->bytes.value_or(absl::Span<const std::byte>());
}
const std::shared_ptr<const void>& Value::owner() const { return state_->owner; }

std::optional<Expr> Value::known_element(int64_t position) const {
  if (is_constant()) return Expr(Scalar::Read(dtype(), &bytes()[position * ByteSize(dtype())]));
  return is_tracked() ? state_->elements[position] : std::nullopt;
}

bool Value::is_tracked() const { return is_constant() || !state_->elements.empty(); }

void Value::Track(std::vector<std::optional<Expr>> elements) const {
  state_->elements = std::move(elements);
}

}  // namespace limber
