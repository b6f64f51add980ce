// A state that grows by concatenation is stored with the growing axis first. Appending to it is
// then writing past its end, and all that reads it sees it through a view.

#include <algorithm>

#include "compiler/ir/builder.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

// The axis along which `next` is `past` and then something more, or -1.
int AppendedAxis(Value past, Value next) {
  const Expr* element = ElementOf(next);
  for (int axis = 0; element != nullptr && axis < past.rank(); ++axis) {
    if (past.dim(axis).constant() || !(next.dim(axis) >= past.dim(axis)).proved() ||
        next.dim(axis) == past.dim(axis)) {
      continue;
    }
    const Index early = LoopIndex(next.shape().With(axis, past.dim(axis)));
    if (ElementAt(*element, next.shape(), early) == past[early]) return axis;
  }
  return -1;
}

void Append(Block& body, NodePosition node, Value& past, Value& next, int axis) {
  const Axes order = AxisRange(0, past.rank()).Without(axis).Inserting(0, axis);
  const Value stored(Type{past.dtype(), past.shape().Pick(order)});
  const Expr view = stored[LoopIndex(past.shape()).Pick(order)];
  past.set_producer(
      &body.nodes.emplace_front(Node{primitive::Generate{view}, {}, {past}, {}, node->origins}));

  Builder op(body, node);
  Expr& element = node->As<primitive::Generate>()->element;
  const Dim length = stored.dim(0);
  const Value extended = op.Add(primitive::Extend{}, {stored},
                                {{past.dtype(), stored.shape().With(0, next.dim(axis))}})
                             .result();
  const Value filled = op.Update(
      extended, stored.shape().With(0, next.dim(axis) - length), [&](const Index& at, Value) {
        const Index position = at.With(0, at[0] + length);
        return Builder::Store{
            position, ElementAt(element, next.shape(), position.Pick(InversePermutation(order)))};
      });
  element = filled[LoopIndex(next.shape()).Pick(order)];
  past = stored;
  next = filled;
}

}  // namespace

void AppendToStates(Graph& graph) {
  if (graph.states.empty()) return;
  absl::flat_hash_map<const Node*, NodePosition> positions;
  for (auto node = graph.body.nodes.begin(); node != graph.body.nodes.end(); ++node) {
    positions[&*node] = node;
  }
  for (size_t i = 0; i < graph.states.size(); ++i) {
    State& state = graph.states[i];
    Value& past = graph.body.parameters[graph.input_count() + i];
    Value& next = graph.body.results[graph.output_count() + i];
    state.appended_axis = AppendedAxis(past, next);
    if (state.appended_axis < 0) continue;
    Append(graph.body, positions.at(next.producer()), past, next, state.appended_axis);
    state.shape =
        state.shape.Without(state.appended_axis).Inserting(0, state.shape[state.appended_axis]);
  }
  InlineViews(graph);
}

}  // namespace limber
