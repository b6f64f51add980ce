// The higher-order operators, whose arguments are subgraphs.

#include "compiler/import/torch/numbers.h"
#include "compiler/import/torch/walker.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/scan.h"

namespace limber::torch_import {
namespace {

Condition Holds(Builder& op, const Values& test) {
  Expect(test.size() == 1, "expected one condition, got ", test.size());
  return Truth(op, SoleElement(op, test[0], "the condition"));
}

const Argument& ArgumentAt(const FxNode& node, size_t position) {
  const size_t count = node.target == kMap ? 3 : 4;
  Expect(node.arguments.size() == count, "expected ", count, " arguments, got ",
         node.arguments.size());
  return node.arguments[position].second;
}

}  // namespace

Bindings Walker::RunWrapped(const FxNode& node, size_t position) {
  Bindings inputs;
  for (size_t i = position + 1; i < node.arguments.size(); ++i) {
    inputs.push_back(Find(node.arguments[i].second));
  }
  return Walker(op_, *node.arguments[position].second.graph, facts_).Import(inputs);
}

// Tensors are read before the region begins, so that no view outside it holds a value from inside.
Bindings Walker::Capture(const Argument& list) {
  Bindings captured;
  for (const Argument& item : list.items) {
    Binding& binding = captured.emplace_back(Find(item));
    if (auto* tensor = std::get_if<Tensor::Pointer>(&binding)) {
      *tensor = Tensor::Owning((*tensor)->Read(op_), graph_.FindTensor(item.text));
    }
  }
  return captured;
}

Values Walker::ValuesOf(const Argument& list) {
  Values values;
  for (const Argument& item : list.items) values.push_back(AsValue(op_, Find(item)));
  return values;
}

Values Walker::RunRegion(const Argument& region, const Values& carried, const Bindings& captured) {
  Expect(region.graph != nullptr && carried.size() <= region.graph->inputs.size(),
         "expected a subgraph that takes the operands");
  const FxGraph& graph = *region.graph;
  Bindings inputs;
  for (Value value : carried) {
    inputs.push_back(AsBinding(op_, graph, graph.inputs[inputs.size()].text, value));
  }
  inputs.insert(inputs.end(), captured.begin(), captured.end());

  Facts inner_facts = facts_;
  Values results;
  for (const Binding& output : Walker(op_, graph, inner_facts).Import(inputs)) {
    results.push_back(AsValue(op_, output));
  }
  for (const Binding& input : inputs) {
    const auto* tensor = std::get_if<Tensor::Pointer>(&input);
    Expect(tensor == nullptr || (*tensor)->writes() == 0,
           "a subgraph that writes to its operands is not supported; clone them first");
  }
  return results;
}

Bindings Walker::BindResults(const FxNode& node, const Values& results) {
  Expect(results.size() == node.outputs.size(), "expected ", node.outputs.size(), " results, got ",
         results.size());
  Bindings bound;
  for (Value result : results) {
    bound.push_back(AsBinding(op_, graph_, node.outputs[bound.size()], result));
  }
  return bound;
}

Bindings Walker::RunCond(const FxNode& node) {
  const Binding test = Find(ArgumentAt(node, 0));
  const Bindings operands = Capture(ArgumentAt(node, 3));
  return BindResults(node, op_.If(
                               Holds(op_, {AsValue(op_, test)}),
                               [&] { return RunRegion(ArgumentAt(node, 1), {}, operands); },
                               [&] { return RunRegion(ArgumentAt(node, 2), {}, operands); }));
}

Bindings Walker::RunWhileLoop(const FxNode& node) {
  const Values initial = ValuesOf(ArgumentAt(node, 2));
  const Bindings captured = Capture(ArgumentAt(node, 3));
  auto proceeds = [&](const Values& carried) {
    return Holds(op_, RunRegion(ArgumentAt(node, 0), carried, captured));
  };
  const Dim trips = Select(proceeds(initial), Dim(Range::kHighest), Dim(0));
  return BindResults(node, op_.Loop(trips, initial, [&](Dim, const Values& carried) {
    const Values next = RunRegion(ArgumentAt(node, 1), carried, captured);
    Expect(next.size() == carried.size(), "expected the body to give ", carried.size(),
           " values, got ", next.size());
    return Builder::LoopStep{next, proceeds(next)};
  }));
}

// A map is a scan without the argument for its states.
Bindings Walker::RunScan(const FxNode& node) {
  const size_t scanned_at = node.target == kMap ? 1 : 2;
  const Values states = node.target == kMap ? Values() : ValuesOf(ArgumentAt(node, 1));
  const Values scanned = ValuesOf(ArgumentAt(node, scanned_at));
  const Bindings captured = Capture(ArgumentAt(node, scanned_at + 1));
  return BindResults(node, ScanRows(op_, states, scanned, [&](const Values& inputs) {
                       return RunRegion(ArgumentAt(node, 0), inputs, captured);
                     }));
}

}  // namespace limber::torch_import
