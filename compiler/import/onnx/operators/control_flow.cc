#include <algorithm>
#include <utility>

#include "compiler/import/onnx/node.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/padding.h"
#include "compiler/ops/scan.h"
#include "compiler/ops/sequence.h"
#include "compiler/ops/slicing.h"

namespace limber::onnx_import {
namespace {

using LoopStep = Builder::LoopStep;

Values Part(const Values& values, size_t begin, size_t count = SIZE_MAX) {
  const absl::Span<const Value> part = absl::MakeSpan(values).subspan(begin, count);
  return {part.begin(), part.end()};
}

Values Joined(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Condition Holds(Builder& op, Value condition) {
  Expect(condition.dtype() == DType::kBool, "expected a condition of type bool, got ",
         condition.type());
  return Condition(op.SizeOf(SoleElement(op, condition, "the condition")));
}

// Gives only the condition: the branches are steps of the plan, which the walker jumps between.
Outputs AdaptIf(Builder& op, OnnxNode& node) {
  return Full(op, DType::kBool, {}, Holds(op, node.input(0)));
}

class LoopImporter {
 public:
  LoopImporter(Builder& op, OnnxNode& node) : op_(op), node_(node), body_(node.TakeBody()) {
    for (size_t i = 2; i < node.inputs().size(); ++i) initial_.push_back(node.input(i));
    Expect(
        body_.declared_ranks.size() == 2 + initial_.size() && body_.output_count > initial_.size(),
        "expected a body with ", 2 + initial_.size(), " inputs and at least ", 1 + initial_.size(),
        " outputs, got ", body_.declared_ranks.size(), " and ", body_.output_count);
    const Value count = node.optional_input(0);
    const Value condition = node.optional_input(1);
    trips_ = count ? Max(op.SizeOf(SoleElement(op, count, "the trip count")), 0) : Range::kHighest;
    if (condition) trips_ = Select(Holds(op, condition), trips_, 0);
  }

  Values Import() {
    try {
      return Stacked(Repeat(trips_, 0, initial_));
    } catch (const RankChanged& changed) {
      return node_.Decide(trips_ > 0) ? Peeled() : NeverRun(changed.results);
    }
  }

 private:
  struct RankChanged {
    Values results;
  };

  // Exporters declare the trip number and the condition as scalars or as vectors of one.
  Shape ShapeOfControl(int input) const {
    return Shape(body_.declared_ranks[input] == 1 ? 1 : 0, 1);
  }

  // A rank that hangs on sizes from outside the loop is the same on every trip, so the whole loop
  // is imported once for each.
  void DecideRankOutside(Value output) {
    const Node* fork = output.producer();
    if (output.type().rank != Type::Rank::kVaries || fork == nullptr || !fork->As<primitive::If>())
      return;
    const Condition condition = fork->As<primitive::If>()->condition;
    auto is_outer = [&](Dim symbol) { return symbol.id() < first_inner_id_; };
    if (std::ranges::all_of(Symbols(condition.value()), is_outer)) node_.Decide(condition);
  }

  LoopStep Trip(Dim number, const Values& carried) {
    const Values controls = {Full(op_, DType::kInt64, ShapeOfControl(0), number),
                             Full(op_, DType::kBool, ShapeOfControl(1), Condition(true))};
    const Values outputs = body_.import(Joined(controls, carried));
    for (Value output : outputs) DecideRankOutside(output);
    // The specification ignores this condition where the node has none, but no runtime does.
    const Condition proceed = Holds(op_, outputs[0]);
    stops_early_ |= !proceed.proved();
    return {Part(outputs, 1), proceed};
  }

  Values Repeat(Dim trips, int first, const Values& initial) {
    return op_.Loop(trips, initial, [&](Dim trip, const Values& carried) {
      LoopStep step = Trip(trip + first, carried);
      for (size_t i = 0; i < carried.size(); ++i) {
        const Value next = step.carried[i];
        if (carried[i].type().is_tensor() && next.type().is_tensor() &&
            carried[i].rank() != next.rank()) {
          if (first == 0) throw RankChanged{step.carried};
          op_.Require(Condition(false),
                      "a carried value may change its rank on the first trip only, but goes from ",
                      carried[i].shape(), " to ", next.shape());
          step.carried[i] = carried[i];
        }
      }
      return step;
    });
  }

  // A carried value often starts as a placeholder of another rank, so the first trip goes apart.
  Values Peeled() {
    const LoopStep first = Trip(0, initial_);
    Values results = Repeat(Select(first.proceed, Max(trips_ - 1, 0), 0), 1,
                            Part(first.carried, 0, initial_.size()));
    for (size_t i = initial_.size(); i < results.size(); ++i) {
      results[i] = Insert(op_, results[i], first.carried[i], 0);
    }
    return Stacked(results);
  }

  Values NeverRun(const Values& examples) {
    Values results = initial_;
    for (Value example : Part(examples, initial_.size())) {
      Shape shape = {0};
      for (Dim size : example.shape()) shape.push_back(size.constant().value_or(0));
      results.push_back(Full(op_, example.dtype(), shape, 0));
    }
    return results;
  }

  Values Stacked(Values results) {
    if (results.size() == initial_.size()) return results;
    const Dim length = stops_early_ ? Length(op_, results.back()) : trips_;
    for (size_t i = initial_.size(); i < results.size(); ++i) {
      results[i] = Stack(op_, results[i], length, 0);
    }
    return results;
  }

  Builder& op_;
  OnnxNode& node_;
  OnnxBody body_;
  const uint32_t first_inner_id_ = Builder::NextSymbolId();
  Values initial_;
  Dim trips_;
  bool stops_early_ = false;
};

Outputs AdaptLoop(Builder& op, OnnxNode& node) { return LoopImporter(op, node).Import(); }

Axes OneForEach(OnnxNode& node, std::string_view attribute, size_t count) {
  Axes values = node.Ints(attribute, Axes(count, 0));
  Expect(values.size() == count, "attribute '", attribute, "': expected ", count, " values, got ",
         values.size());
  return values;
}

size_t CountScanned(OnnxNode& node, size_t available) {
  const auto count = node.Get<int64_t>("num_scan_inputs");
  Expect(count >= 1 && count <= available, "expected from 1 to ", available, " scan inputs, got ",
         count);
  return count;
}

// In opset 8 every value has a batch axis, and each entry may have a length of its own.
Values BatchedScan(Builder& op, OnnxNode& node) {
  const Value lengths = node.optional_input(0);
  const Values operands = node.inputs().empty() ? Values() : Part(node.inputs(), 1);
  const size_t count = CountScanned(node, operands.size());
  const size_t state_count = operands.size() - count;
  const Axes directions = OneForEach(node, "directions", count);
  const OnnxBody body = node.TakeBody();
  return ScanRows(
      op, {}, lengths ? Joined(operands, {lengths}) : operands, [&](const Values& entry) {
        Values scanned = Part(entry, state_count, count);
        const Dim longest = CommonLength(op, scanned);
        Dim length = lengths ? op.SizeOf(SoleElement(op, entry.back(), "a length")) : longest;
        op.Require(length >= 0 && length <= longest, "expected a length from 0 to ", longest,
                   ", got ", length);
        length = Max(length, 0);
        for (int i = 0; i < count; ++i) {
          scanned[i] = Narrow(op, scanned[i], 0, 0, length);
          if (directions[i] != 0) scanned[i] = Flip(op, scanned[i], 0);
        }
        Values results = ScanRows(op, Part(entry, 0, state_count), scanned, body.import);
        for (size_t i = state_count; i < results.size(); ++i) {
          const Shape none(results[i].rank(), 0);
          results[i] = Pad(op, results[i], none, none.With(0, longest - length));
        }
        return results;
      });
}

Outputs AdaptScan(Builder& op, OnnxNode& node) {
  if (node.opset() < 9) return BatchedScan(op, node);
  const size_t count = CountScanned(node, node.inputs().size());
  const Values states = Part(node.inputs(), 0, node.inputs().size() - count);
  Values scanned = Part(node.inputs(), states.size());
  const Axes input_axes = OneForEach(node, "scan_input_axes", count);
  const Axes input_directions = OneForEach(node, "scan_input_directions", count);
  for (int i = 0; i < count; ++i) {
    scanned[i] = MoveAxis(op, scanned[i], input_axes[i], 0);
    if (input_directions[i] != 0) scanned[i] = Flip(op, scanned[i], 0);
  }

  const Values results = ScanRows(op, states, scanned, node.TakeBody().import);
  Values stacked = Part(results, states.size());
  const Axes axes = OneForEach(node, "scan_output_axes", stacked.size());
  const Axes directions = OneForEach(node, "scan_output_directions", stacked.size());
  for (int i = 0; i < stacked.size(); ++i) {
    if (directions[i] != 0) stacked[i] = Flip(op, stacked[i], 0);
    stacked[i] = MoveAxis(op, stacked[i], 0, axes[i]);
  }
  return Joined(Part(results, 0, states.size()), stacked);
}

Outputs AdaptSequenceMap(Builder& op, OnnxNode& node) {
  const OnnxBody body = node.TakeBody();
  const Dim length = Length(op, node.input(0));
  for (Value other : Part(node.inputs(), 1)) {
    if (!other.type().is_sequence) continue;
    const Dim other_length = Length(op, other);
    op.Require(Eq(other_length, length), "expected sequences of one length, got ", length, " and ",
               other_length);
  }
  return op.Loop(length, {}, [&](Dim position, const Values&) {
    Values arguments = node.inputs();
    for (Value& x : arguments) x = x.type().is_sequence ? ElementAtPosition(op, x, position) : x;
    return LoopStep{body.import(arguments)};
  });
}

constexpr OnnxOperator kOperators[] = {
    {"If", 1, AdaptIf},
    {"Loop", OnnxOperator::kAnyCount, AdaptLoop},
    {"Scan", OnnxOperator::kAnyCount, AdaptScan},
    {"SequenceMap", OnnxOperator::kAnyCount, AdaptSequenceMap},
};

const OnnxFamily kFamily("Control flow", kOperators);

}  // namespace
}  // namespace limber::onnx_import
