#include "compiler/ops/sequence.h"

#include <algorithm>
#include <optional>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/slicing.h"

namespace limber {
namespace {

// Longer sequences are left to the run, which keeps compile time linear.
constexpr int kMaxTracedLength = 128;

const Type& SequenceType(Value sequence) {
  const Type& type = sequence.type();
  Expect(type.is_sequence && !type.is_optional, "expected a sequence, got ", type);
  return type;
}

Type ElementType(Value sequence) {
  Type type = SequenceType(sequence);
  Expect(type.rank != Type::Rank::kVacuous, "a sequence that is always empty has no rank");
  type.is_sequence = false;
  return type;
}

// The elements of a sequence that was built in plain sight.
std::optional<Values> KnownElements(Value sequence, int steps_left = kMaxTracedLength) {
  if (SequenceType(sequence).rank == Type::Rank::kVacuous) return Values();
  const Node* node = sequence.producer();
  if (node == nullptr || steps_left == 0) return std::nullopt;
  const auto* insert = node->As<primitive::SequenceInsert>();
  const auto* erase = node->As<primitive::SequenceErase>();
  if (insert == nullptr && erase == nullptr) return std::nullopt;

  const int64_t position = (insert ? insert->position : erase->position).constant().value_or(-1);
  std::optional<Values> elements = KnownElements(node->operands[0], steps_left - 1);
  if (!elements || position < 0 || position >= std::ssize(*elements) + (insert ? 1 : 0)) {
    return std::nullopt;
  }
  if (insert != nullptr) {
    elements->insert(elements->begin() + position, node->operands[1]);
  } else {
    elements->erase(elements->begin() + position);
  }
  return elements;
}

Dim CheckedPosition(Builder& op, Value sequence, Dim position, bool may_be_end) {
  const Dim length = Length(op, sequence);
  op.Require(position >= -length && position < length + (may_be_end ? 1 : 0), "position ", position,
             " is out of range for a sequence of length ", length);
  return Select(position < 0, Min(position, 0) + length, position);
}

Value InsertUnchecked(Builder& op, Value sequence, Value element, Dim position) {
  Type type = element.type();
  Expect(!type.is_sequence && !type.is_optional && type.dtype == SequenceType(sequence).dtype,
         "expected a tensor of ", sequence.dtype(), ", got ", type);
  type.is_sequence = true;
  return op
      .Add(primitive::SequenceInsert{position}, {sequence, element},
           {JoinTypes(sequence.type(), type)})
      .result();
}

// The sequence of part(0), part(1), ...
Value Tabulate(Builder& op, DType dtype, Dim count, absl::FunctionRef<Value(Dim)> part) {
  if (count.constant() > 0 && count.constant() <= kMaxTracedLength) {
    Values parts;
    for (int64_t i = 0; i < count.constant_term(); ++i) parts.push_back(part(i));
    return MakeSequence(op, dtype, parts);
  }
  return op.Loop(count, {}, [&](Dim i, const Values&) { return Builder::LoopStep{{part(i)}}; })[0];
}

Value Concatenate(Builder& op, Value sequence, Dim length, int64_t axis, bool new_axis) {
  Type type = ElementType(sequence);
  if (type.rank == Type::Rank::kKnown) {
    if (new_axis) {
      type.shape = type.shape.Inserting(axis, length);
    } else if (Dim& size = type.shape[axis]; size != kVaries) {
      size *= length;
    }
    axis = NormalizeAxis(axis, type.shape.rank());
  }
  Expect(axis >= 0 && axis < kMaxRank, "expected elements of known rank, got ", sequence.type());
  return op
      .Add(primitive::Concatenate{static_cast<int>(axis), new_axis}, {sequence},
           {WithFreshSymbols(type)})
      .result();
}

}  // namespace

Value MakeSequence(Builder& op, DType dtype, const Values& elements) {
  const Type empty{.dtype = dtype, .rank = Type::Rank::kVacuous, .is_sequence = true};
  Value sequence = op.Add(primitive::NewSequence{}, {}, {empty}).result();
  for (size_t i = 0; i < elements.size(); ++i) {
    sequence = InsertUnchecked(op, sequence, elements[i], i);
  }
  return sequence;
}

Dim Length(Builder& op, Value sequence) {
  if (const std::optional<Values> elements = KnownElements(sequence)) return elements->size();
  return op.Read(primitive::Read::Source::kLength, {sequence}, Range::NonNegative());
}

Value ElementAtPosition(Builder& op, Value sequence, Dim position) {
  position = CheckedPosition(op, sequence, position, /*may_be_end=*/false);
  const Values known = KnownElements(sequence).value_or(Values());
  if ((position >= 0 && position < known.size()).proved() && position.constant()) {
    return known[position.constant_term()];
  }
  const Type type = WithFreshSymbols(ElementType(sequence));
  return op.Add(primitive::SequenceAt{position}, {sequence}, {type}).result();
}

Value Insert(Builder& op, Value sequence, Value element, Dim position) {
  return InsertUnchecked(op, sequence, element,
                         CheckedPosition(op, sequence, position, /*may_be_end=*/true));
}

Value Append(Builder& op, Value sequence, Value element) {
  return InsertUnchecked(op, sequence, element, Length(op, sequence));
}

Value Erase(Builder& op, Value sequence, Dim position) {
  position = CheckedPosition(op, sequence, position, /*may_be_end=*/false);
  return op.Add(primitive::SequenceErase{position}, {sequence}, {sequence.type()}).result();
}

Value Join(Builder& op, Value sequence, int64_t axis, bool new_axis) {
  const Dim length = Length(op, sequence);
  op.Require(length > 0, "expected tensors to join, got an empty sequence");
  Values known = KnownElements(sequence).value_or(Values());
  if (known.empty()) return Concatenate(op, sequence, length, axis, new_axis);
  for (Value& element : known) element = new_axis ? Unsqueeze(op, element, {axis}) : element;
  return Concat(op, known, axis);
}

Value Stack(Builder& op, Value sequence, Dim length, int64_t axis) {
  const Type element = ElementType(sequence);
  Expect(element.is_tensor(), "expected elements of known rank, got ", sequence.type());
  Shape empty = element.shape.Inserting(axis, length);
  std::ranges::replace(empty, Dim(kVaries), Dim(0));
  return op.If(
      length > 0, [&] { return Values{Concatenate(op, sequence, length, axis, true)}; },
      [&] { return Values{Full(op, element.dtype, empty, 0)}; })[0];
}

Value SplitEvenly(Builder& op, Value x, int64_t axis, Dim size) {
  op.Require(size > 0, "expected parts of a positive size, got ", size);
  size = Max(size, 1);
  const Dim total = x.dim(axis);
  const bool divides = total % size == 0;
  return Tabulate(op, x.dtype(), CeilDivide(total, size), [&](Dim i) {
    return Narrow(op, x, axis, i * size, divides ? size : Clamp(total - i * size, 0, size));
  });
}

Value SplitBySizes(Builder& op, Value x, int64_t axis, Value sizes) {
  Expect(sizes.rank() == 1, "expected sizes of rank 1, got ", sizes.type());
  if (sizes.dim(0).constant() > 0 && sizes.dim(0).constant() <= kMaxTracedLength) {
    return MakeSequence(op, x.dtype(), Split(op, x, axis, op.SizesOf(sizes)));
  }
  auto position = [&](Value offset) { return op.SizeOf(offset[{}], Range::NonNegative()); };
  const Values results =
      op.Loop(sizes.dim(0), {FromSizes(op, {0}, {})}, [&](Dim i, const Values& offset) {
        const Dim start = position(offset[0]);
        const Dim size = op.SizeOf(sizes[{i}]);
        op.Require(size >= 0 && size <= x.dim(axis) - start, "cannot split a part of size ", size,
                   " at ", start, " from axis ", axis, " of ", x.shape());
        return Builder::LoopStep{
            {FromSizes(op, {start + size}, {}), Narrow(op, x, axis, start, Max(size, 0))}};
      });
  const Dim total = position(results[0]);
  op.Require(Eq(total, x.dim(axis)), "expected parts that add up to axis ", axis, " of ", x.shape(),
             ", got ", total);
  return results[1];
}

Value Unstack(Builder& op, Value x, int64_t axis) {
  return Tabulate(op, x.dtype(), x.dim(axis), [&](Dim i) { return SliceAt(op, x, axis, i); });
}

}  // namespace limber
