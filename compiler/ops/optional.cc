#include "compiler/ops/optional.h"

namespace limber {
namespace {

// What `x` was made from, if it is known to be present.
Value KnownContent(Value x) {
  if (!x.type().is_optional) return x;
  const Node* node = x.producer();
  return node != nullptr && node->As<primitive::Alias>() ? node->operands[0] : Value();
}

}  // namespace

Value Absent(Builder& op, Type content) {
  const Type type{content.dtype, {}, Type::Rank::kVacuous, content.is_sequence, true};
  return op.Add(primitive::Nothing{}, {}, {type}).result();
}

Value AsOptional(Builder& op, Value x) {
  Type type = x.type();
  if (std::exchange(type.is_optional, true)) return x;
  return op.Add(primitive::Alias{}, {x}, {type}).result();
}

Condition IsPresent(Builder& op, Value x) {
  if (KnownContent(x)) return Condition(true);
  if (x.type().rank == Type::Rank::kVacuous && !x.type().is_sequence) return Condition(false);
  return Condition(op.Read(primitive::Read::Source::kPresence, {x}, {0, 1}));
}

Value Content(Builder& op, Value x) {
  if (const Value content = KnownContent(x)) return content;
  op.Require(IsPresent(op, x), "expected an optional that holds a value, got an empty one");
  Type type = x.type();
  type.is_optional = false;
  Expect(type.is_sequence || type.rank != Type::Rank::kVacuous,
         "an optional that is always empty has no rank");
  return op.Add(primitive::Alias{}, {x}, {WithFreshSymbols(type)}).result();
}

}  // namespace limber
