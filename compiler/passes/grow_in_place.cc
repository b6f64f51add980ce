// A tensor that grows by concatenation, from run to run or from trip to trip, is stored with the
// growing axis first, and backwards if it grows at the front. Joining more to it is then writing
// past its end, and all that reads it sees it through a view.

#include <algorithm>
#include <iterator>
#include <optional>

#include "compiler/ir/branches.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

// Where a tensor grows, and so how it is stored.
struct Growth {
  int axis;
  bool at_front = false;

  Axes Order(int rank) const { return AxisRange(0, rank).Without(axis).Inserting(0, axis); }
  Type StoredType(Value value) const {
    return {value.dtype(), value.shape().Pick(Order(value.rank()))};
  }
  Index Mirrored(const Index& at, Value value) const {
    return at_front ? at.With(axis, value.dim(axis) - 1 - at[axis]) : at;
  }
  // The index in `value` of what is stored at `position`.
  Index IndexAt(const Index& position, Value value) const {
    return Mirrored(position.Pick(InversePermutation(Order(value.rank()))), value);
  }
  Expr View(Value stored, Value value) const {
    return stored[Mirrored(LoopIndex(value.shape()), value).Pick(Order(value.rank()))];
  }
};

// Where the nodes were, and what their blocks checked, before any change.
class Places {
 public:
  explicit Places(Block& body) {
    ForEachPosition(body, [&](Block& block, NodePosition node) {
      places_[&*node] = {&block, node};
      if (const auto* check = node->As<primitive::Require>())
        required_.emplace(&block, check->condition.value());
    });
  }

  bool Has(const Node* node) const { return places_.contains(node); }
  std::pair<Block*, NodePosition> Of(const Node* node) const { return places_.at(node); }

  bool AreEqualAt(const Node* node, Dim a, Dim b) const {
    return a == b || required_.contains(std::pair(Of(node).first, Eq(a, b).value()));
  }

 private:
  absl::flat_hash_map<const Node*, std::pair<Block*, NodePosition>> places_;
  absl::flat_hash_set<std::pair<const Block*, Dim>> required_;
};

// The n of a Generate that is `index < n ? ... : ...` along `axis`.
std::optional<Dim> FirstPartLength(Value value, int axis) {
  const Expr element = *ElementOf(value);
  const std::optional<Dim> test =
      element.op() == Op::kIf ? element.operand(0).size() : std::nullopt;
  if (!test || !test->Is(ShapeOpcode::kLess)) return std::nullopt;
  const Dim length = test->operands()[1];
  const bool bounds_axis = test->operands()[0] == LoopVariables(value.shape())[axis];
  return bounds_axis && length.indices().empty() ? std::optional(length) : std::nullopt;
}

// Follows one tensor through concatenations, branches and loops.
class Lineage {
 public:
  Lineage(const Places& places, Value root, Growth growth) : places_(places), growth_(growth) {
    kinships_[root] = Kinship::kSame;
  }

  const Growth& growth() const { return growth_; }
  bool Grows(Value value) { return KinshipOf(value) == Kinship::kLonger; }

  // Puts a stored tensor in the place of one of a block's parameters.
  void StoreParameter(Block& block, Value& parameter, const Node& user) {
    Replace(parameter, block, block.nodes.begin(), user);
  }

  void StoreCarried(Block& block, NodePosition loop, size_t number) {
    Block& body = loop->regions[0];
    loop->operands[number] = StoredOrCopied(loop->operands[number], block, loop, *loop);
    StoreParameter(body, body.parameters[number], *loop);
    StoreResults(block, loop, number);
  }

  Value Stored(Value value) {
    if (!stored_.contains(value)) {
      const auto [block, node] = places_.Of(value.producer());
      if (node->As<primitive::Generate>()) {
        Append(*block, node);
      } else if (node->As<primitive::Loop>()) {
        StoreCarried(*block, node, ResultNumber(value));
      } else {
        StoreResults(*block, node, ResultNumber(value));
      }
    }
    return stored_.at(value);
  }

 private:
  // To the root, on at least one path.
  enum class Kinship : uint8_t { kNone, kSame, kLonger };

  Kinship KinshipOf(Value value) {
    if (const auto known = kinships_.find(value); known != kinships_.end()) return known->second;
    const Kinship kinship = Trace(value);
    return kinships_[value] = kinship;
  }

  Kinship Trace(Value value) {
    const Node* const node = value.producer();
    if (!places_.Has(node) || !value.type().is_tensor()) return Kinship::kNone;
    if (const Expr* element = ElementOf(value)) {
      for (Expr load : Loads(*element)) {
        const std::optional<Dim> kept = KeptLength(value, load.tensor());
        if (!kept || KinshipOf(load.tensor()) == Kinship::kNone) continue;
        bases_[value] = {load.tensor(), *kept};
        return Kinship::kLonger;
      }
      return Kinship::kNone;
    }
    const size_t number = ResultNumber(value);
    if (node->As<primitive::If>()) {
      return std::max(KinshipOf(node->regions[0].results[number]),
                      KinshipOf(node->regions[1].results[number]));
    }
    if (!node->As<primitive::Loop>() || KinshipOf(node->operands[number]) == Kinship::kNone)
      return Kinship::kNone;
    kinships_[node->regions[0].parameters[number]] = Kinship::kSame;
    const Kinship trip = KinshipOf(node->regions[0].results[number]);
    return trip == Kinship::kNone ? trip : std::max(trip, KinshipOf(node->operands[number]));
  }

  // How much of `base` the concatenation `value` continues, if it does. That is all of it, or a
  // prefix whose length only the run knows, as where the sequences of a KV cache may be padded.
  std::optional<Dim> KeptLength(Value value, Value base) const {
    const int axis = growth_.axis;
    if (base.rank() != value.rank() || axis >= base.rank() || base.dim(axis).constant() ||
        value.dim(axis) == base.dim(axis))
      return std::nullopt;
    for (int64_t other : OtherAxes({axis}, base.rank())) {
      if (!places_.AreEqualAt(value.producer(), value.dim(other), base.dim(other)))
        return std::nullopt;
    }
    if (Continues(value, base, base.dim(axis))) return base.dim(axis);
    const std::optional<Dim> prefix =
        growth_.at_front ? std::nullopt : FirstPartLength(value, axis);
    const bool may_be_all = prefix && !prefix->constant() && !(*prefix < base.dim(axis)).proved();
    return may_be_all && Continues(value, base, *prefix) ? prefix : std::nullopt;
  }

  // Whether `value` is `kept` slices of `base`, and more at the growing end.
  bool Continues(Value value, Value base, Dim kept) const {
    const int axis = growth_.axis;
    const Dim added = value.dim(axis) - kept;
    if (!(added >= 0 || kept <= value.dim(axis)).proved() ||
        !(kept >= 0 && kept <= base.dim(axis)).proved())
      return false;
    const Index old = LoopIndex(value.shape().With(axis, kept));
    const Index at = growth_.at_front ? old.With(axis, old[axis] + added) : old;
    return ElementAt(*ElementOf(value), value.shape(), at) == base[old];
  }

  void Append(Block& block, NodePosition node) {
    const Value value = node->result();
    const auto [base, kept] = bases_.at(value);
    const Value stored = Stored(base);
    const Dim length = value.dim(growth_.axis);
    Builder op(block, node);
    Expr& element = node->As<primitive::Generate>()->element;
    // The other sizes are equal to the base's, and more often fixed.
    const Shape shape = growth_.StoredType(value).shape;
    auto resized = [&](Value x, Dim size) {
      return op.Add(primitive::Extend{}, {x}, {{x.dtype(), shape.With(0, size)}}).result();
    };
    const Value shorter = kept == stored.dim(0) ? stored : resized(stored, kept);
    const Shape added = shape.With(0, length - kept);
    const Value filled = op.Update(resized(shorter, length), added, [&](const Index& at, Value) {
      const Index position = at.With(0, at[0] + shorter.dim(0));
      return Builder::Store{position,
                            ElementAt(element, value.shape(), growth_.IndexAt(position, value))};
    });
    element = growth_.View(filled, value);
    stored_[value] = filled;
  }

  void StoreResults(Block& block, NodePosition node, size_t number) {
    for (Block& region : node->regions) {
      region.results[number] =
          StoredOrCopied(region.results[number], region, region.nodes.end(), *node);
    }
    Replace(node->results[number], block, std::next(node), *node);
    node->results[number].set_producer(&*node);
  }

  Value StoredOrCopied(Value value, Block& block, NodePosition before, const Node& user) {
    if (KinshipOf(value) != Kinship::kNone) return Stored(value);
    const Value copy(growth_.StoredType(value));
    Define(copy, value[growth_.IndexAt(LoopIndex(copy.shape()), value)], block, before, user);
    return copy;
  }

  // What stood in `place` becomes a view of the stored tensor that now does.
  void Replace(Value& place, Block& block, NodePosition before, const Node& user) {
    const Value value = std::exchange(place, Value(growth_.StoredType(place)));
    Define(value, growth_.View(place, value), block, before, user);
    stored_[value] = place;
  }

  static void Define(Value value, Expr element, Block& block, NodePosition before,
                     const Node& user) {
    value.set_producer(&*block.nodes.insert(
        before, {primitive::Generate{element}, {}, {value}, {}, user.origins}));
  }

  const Places& places_;
  Growth growth_;
  absl::flat_hash_map<Value, Kinship> kinships_;
  // What each concatenation continues, and how much of it.
  absl::flat_hash_map<Value, std::pair<Value, Dim>> bases_;
  absl::flat_hash_map<Value, Value> stored_;
};

std::optional<Lineage> FindGrowth(const Places& places, Value past, Value next, bool at_front) {
  for (int axis = 0; past.type().is_tensor() && axis < past.rank(); ++axis) {
    Lineage lineage(places, past, {axis, at_front});
    if (lineage.Grows(next)) return lineage;
  }
  return std::nullopt;
}

// A state only grows at its end, since that is where truncating cuts it.
bool GrowStates(Graph& graph, const Places& places) {
  bool has_changed = false;
  for (size_t i = 0; i < graph.states.size(); ++i) {
    Value& past = graph.body.parameters[graph.input_count() + i];
    Value& next = graph.body.results[graph.first_state_result() + i];
    std::optional<Lineage> lineage = FindGrowth(places, past, next, /*at_front=*/false);
    if (!lineage) continue;
    lineage->StoreParameter(graph.body, past, *next.producer());
    next = lineage->Stored(next);
    StateTensor& state = graph.states[i];
    state.appended_axis = lineage->growth().axis;
    state.shape = state.shape.Pick(lineage->growth().Order(state.shape.rank()));
    has_changed = true;
  }
  return has_changed;
}

// Outer loops go first, since a tensor that one carries may grow in the loops within it.
bool GrowCarriedValues(Graph& graph, const Places& places) {
  bool has_changed = false;
  ForEachNode(graph.body, [&](Node& node) {
    if (!node.As<primitive::Loop>()) return;
    const Block& body = node.regions[0];
    for (size_t i = 0; i < body.parameters.size(); ++i) {
      for (const bool at_front : {false, true}) {
        std::optional<Lineage> lineage =
            FindGrowth(places, body.parameters[i], body.results[i], at_front);
        if (!lineage) continue;
        const auto [block, loop] = places.Of(&node);
        lineage->StoreCarried(*block, loop, i);
        has_changed = true;
      }
    }
  });
  return has_changed;
}

}  // namespace

void GrowInPlace(Graph& graph) {
  const Places places(graph.body);
  const bool has_changed_states = GrowStates(graph, places);
  if (GrowCarriedValues(graph, places) || has_changed_states) InlineViews(graph);
}

}  // namespace limber
