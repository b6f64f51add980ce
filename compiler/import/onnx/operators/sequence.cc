#include "compiler/ops/sequence.h"

#include "compiler/import/onnx/node.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/optional.h"

namespace limber::onnx_import {
namespace {

// What a loop gives is typed as optional if it started out so, whatever its body made of it.
Value SequenceOf(Builder& op, OnnxNode& node) { return Content(op, node.input(0)); }

Dim Position(Builder& op, Value position) {
  return op.SizeOf(SoleElement(op, position, "position"));
}

Outputs AdaptConcatFromSequence(Builder& op, OnnxNode& node) {
  return Join(op, SequenceOf(op, node), node.Get<int64_t>("axis"), node.Flag("new_axis"));
}

Outputs AdaptOptional(Builder& op, OnnxNode& node) {
  const std::optional<Type> type = node.Find<Type>("type");
  if (const Value content = node.optional_input(0)) return AsOptional(op, content);
  if (!type) Refuse("expected an input or the attribute 'type'");
  return Absent(op, *type);
}

Outputs AdaptOptionalGetElement(Builder& op, OnnxNode& node) { return Content(op, node.input(0)); }

Outputs AdaptOptionalHasElement(Builder& op, OnnxNode& node) {
  const Value x = node.optional_input(0);
  return Full(op, DType::kBool, {}, x ? IsPresent(op, x) : Condition(false));
}

Outputs AdaptSequenceAt(Builder& op, OnnxNode& node) {
  const Value sequence = SequenceOf(op, node);
  return ElementAtPosition(op, sequence, Position(op, node.input(1)));
}

Outputs AdaptSequenceConstruct(Builder& op, OnnxNode& node) {
  return MakeSequence(op, node.input(0).dtype(), node.inputs());
}

Outputs AdaptSequenceEmpty(Builder& op, OnnxNode& node) {
  return MakeSequence(op, node.FindType("dtype").value_or(DType::kFloat32));
}

Outputs AdaptSequenceErase(Builder& op, OnnxNode& node) {
  const Value sequence = SequenceOf(op, node);
  const Value position = node.optional_input(1);
  return Erase(op, sequence, position ? Position(op, position) : -1);
}

Outputs AdaptSequenceInsert(Builder& op, OnnxNode& node) {
  const Value sequence = SequenceOf(op, node);
  const Value position = node.optional_input(2);
  return position ? Insert(op, sequence, node.input(1), Position(op, position))
                  : Append(op, sequence, node.input(1));
}

Outputs AdaptSequenceLength(Builder& op, OnnxNode& node) {
  return FromSizes(op, {Length(op, SequenceOf(op, node))}, {});
}

Outputs AdaptSplitToSequence(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const int64_t axis = node.Int("axis", 0);
  const bool keeps_axis = node.Flag("keepdims", true);
  const Value split = node.optional_input(1);
  if (!split) return keeps_axis ? SplitEvenly(op, x, axis, 1) : Unstack(op, x, axis);
  return split.rank() == 0 ? SplitEvenly(op, x, axis, op.SizeOf(split[{}]))
                           : SplitBySizes(op, x, axis, split);
}

constexpr OnnxOperator kOperators[] = {
    {"ConcatFromSequence", 1, AdaptConcatFromSequence},
    {"Optional", 1, AdaptOptional},
    {"OptionalGetElement", 1, AdaptOptionalGetElement},
    {"OptionalHasElement", 1, AdaptOptionalHasElement},
    {"SequenceAt", 2, AdaptSequenceAt},
    {"SequenceConstruct", OnnxOperator::kAnyCount, AdaptSequenceConstruct},
    {"SequenceEmpty", 0, AdaptSequenceEmpty},
    {"SequenceErase", 2, AdaptSequenceErase},
    {"SequenceInsert", 3, AdaptSequenceInsert},
    {"SequenceLength", 1, AdaptSequenceLength},
    {"SplitToSequence", 2, AdaptSplitToSequence},
};

const OnnxFamily kFamily("Sequences and optionals", kOperators);

}  // namespace
}  // namespace limber::onnx_import
