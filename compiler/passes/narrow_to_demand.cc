// Demand flows backwards, from each load to the tensor that it reads. A tensor whose readers all
// want the same position of an axis is then replaced by one that has only that position.
//
// The pass runs before views are inlined, while a slice and a reshape are still a node each.

#include <algorithm>
#include <optional>

#include "compiler/ir/rewrite.h"
#include "compiler/ops/reduce.h"
#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

// An axis is seen as [outer, extent, stride], of which only one position of the middle is wanted.
// Mostly the other two are 1. Where rows are flattened to [batch * length], `outer` is the batch.
struct Pin {
  static Pin At(Dim position, Dim extent) {
    const Dim one = Min(extent, 1);
    if (position == 0) return {.extent = extent, .position = 0, .count = one};
    if (position == extent - 1 || position == extent - one)
      return {.extent = extent, .position = extent - one, .count = one};
    return {.extent = extent,
            .position = position,
            .count = (position >= 0 && position < extent).value()};
  }

  // The same end of an axis of another size, if this is the first or last position of a whole axis.
  std::optional<Pin> SameEndOf(Dim size) const {
    if (*this == At(0, extent)) return At(0, size);
    if (*this == At(extent - 1, extent)) return At(size - 1, size);
    return std::nullopt;
  }

  Shape KeptParts() const { return {outer, count, stride}; }
  bool operator==(const Pin&) const = default;

  Dim outer = 1;
  Dim extent;
  Dim stride = 1;
  Dim position;
  Dim count;  // 1, or 0 in the runs that have no such position
};

// An axis without a pin is wanted whole.
using Demand = PerAxis<std::optional<Pin>>;

Shape NarrowShape(Shape shape, const Demand& demand) {
  for (int axis = 0; axis < demand.rank(); ++axis) {
    if (demand[axis]) shape[axis] = Product(demand[axis]->KeptParts());
  }
  return shape;
}

// As Unflatten, which could hand a loop variable that is always 0 to a stride of 1.
Index Split(Expr index, const Shape& parts) {
  return parts[2] == 1 ? Unflatten(index, parts.Before(2)).Then({Dim(0)}) : Unflatten(index, parts);
}

// A Generate's element, with each pinned axis split into three loop variables. The middle one keeps
// its full extent until the end, since that is what lets a reshape's divisions cancel.
class PinnedElement {
 public:
  PinnedElement(Expr element, const Shape& shape, const Demand& demand) {
    const Index narrow = LoopIndex(NarrowShape(shape, demand));
    Index at = LoopIndex(shape);
    for (int axis = 0; axis < demand.rank(); ++axis) {
      if (!demand[axis]) continue;
      const Pin& pin = *demand[axis];
      const Shape parts = {Dim::FreshIndex(pin.outer), Dim::FreshIndex(pin.extent),
                           Dim::FreshIndex(pin.stride)};
      const Index kept = Split(narrow[axis], pin.KeptParts());
      at[axis] = Flatten(ToIndex(parts), {pin.outer, pin.extent, pin.stride});
      variables_ = variables_.Then(parts);
      values_ = values_.Then(kept.With(1, kept[1] + pin.position));
      pinned_.emplace(parts[1], Pinned{pin, kept[1]});
    }
    element_ = ElementAt(element, shape, at);
  }

  Expr element() const { return element_; }

  Demand DemandOf(Expr load) const {
    Demand demand;
    for (int axis = 0; axis < load.tensor().rank(); ++axis) {
      const std::optional<Dim> index = load.operand(axis).size();
      const Dim size = load.tensor().dim(axis);
      demand.push_back(index && !(size <= 1).proved() ? PinOf(*index, size) : std::nullopt);
    }
    return demand;
  }

  // Where `load` finds its element in a tensor that was narrowed to `demand`.
  Index NarrowIndex(Expr load, const Demand& demand) const {
    Index at = IndexOf(load);
    for (int axis = 0; axis < demand.rank(); ++axis) {
      if (!demand[axis]) continue;
      const Pin& pin = *demand[axis];
      const Index parts = Split(at[axis], {pin.outer, pin.extent, pin.stride});
      at[axis] = Flatten({OverNarrowShape(parts[0]), ZeroIn(at[axis]), OverNarrowShape(parts[2])},
                         pin.KeptParts());
    }
    return at;
  }

  Expr OverNarrowShape(Expr expr) const { return Substitute(expr, variables_, values_); }

 private:
  struct Pinned {
    Pin pin;
    Expr zero;  // over the narrow shape's loop variables
  };

  static bool IsAlwaysZero(Dim variable) { return (variable.extent() <= 1).proved(); }

  std::optional<Pin> PinOf(Dim index, Dim size) const {
    bool is_one_position = true;
    for (Dim variable : index.indices()) {
      const auto found = pinned_.find(variable);
      if (found == pinned_.end()) {
        is_one_position &= IsAlwaysZero(variable);
      } else if (const auto inherited = Inherit(found->second.pin, variable, index, size)) {
        return inherited;
      }
    }
    if (!is_one_position) return std::nullopt;
    auto position_of = [&](Dim variable) {
      return pinned_.contains(variable) ? pinned_.at(variable).pin.position : 0;
    };
    return Pin::At(ReplaceIndices(index, position_of), size);
  }

  // The pin of `variable`, on an axis that `index` reads by a plain copy, reshape or broadcast.
  static std::optional<Pin> Inherit(Pin pin, Dim variable, Dim index, Dim size) {
    pin.outer = pin.stride = 1;
    if (size != pin.extent && BroadcastSize(pin.extent, size) == pin.extent &&
        index == BroadcastIndex({variable}, {pin.extent}, {size})[0].size() && index != variable)
      return pin.SameEndOf(size);
    const std::optional<Dim> stride = Slope(index, variable);
    if (!stride || !(*stride >= 0).proved()) return std::nullopt;
    const std::optional<Dim> outer = DivideExactly(size, pin.extent * *stride);
    if (!outer || index / *stride % pin.extent != variable) return std::nullopt;
    pin.outer = *outer;
    pin.stride = *stride;
    return pin;
  }

  // An axis that is empty in some runs is still read by its loop variable, though that is always 0,
  // so that later passes see which axes belong together.
  Expr ZeroIn(Expr index) const {
    for (Dim variable : index.indices()) {
      if (pinned_.contains(variable)) return pinned_.at(variable).zero;
    }
    const bool is_plain = index.indices().size() == 1 && IsAlwaysZero(index.indices()[0]);
    return is_plain ? index.indices()[0] : Dim(0);
  }

  Expr element_;
  Shape variables_;
  Index values_;
  absl::flat_hash_map<Dim, Pinned> pinned_;
};

class Narrower {
 public:
  explicit Narrower(Graph& graph) : computable_(graph) {
    for (Value parameter : graph.body.parameters) {
      if (parameter.type().is_tensor())
        input_sizes_.insert(parameter.shape().begin(), parameter.shape().end());
    }
  }

  void FindDemands(Block& block) {
    for (Value result : block.results) {
      if (!forwarded_.contains(result)) Want(result, {});
    }
    for (auto node = block.nodes.end(); node != block.nodes.begin();) {
      --node;
      if (node->As<primitive::Generate>()) {
        FindInGenerate(*node);
      } else if (node->AsComposite<composite::Softmax>()) {
        FindInSoftmax(block, node);
      } else if (node->As<primitive::Composite>()) {
        for (Value used : Uses(*node)) Want(used, {});
      } else {
        if (node->As<primitive::If>()) FindInBranches(*node);
        for (Block& region : node->regions) FindDemands(region);
        for (Value used : OwnUses(*node)) Want(used, {});
      }
    }
  }

  // What has been replaced is left for RemoveDeadNodes.
  void Narrow(Block& block) {
    for (auto node = block.nodes.begin(); node != block.nodes.end(); ++node) {
      if (node->As<primitive::Generate>()) {
        NarrowGenerate(block, node);
      } else if (node->As<primitive::Composite>()) {
        if (IsPinned(node->result())) NarrowSoftmax(block, node);
      } else {
        for (Block& region : node->regions) Narrow(region);
        if (node->As<primitive::If>()) NarrowResults(*node);
      }
    }
  }

 private:
  // An empty demand stands for the whole tensor.
  void Want(Value value, const Demand& demand) {
    const auto [entry, is_first] = wanted_.try_emplace(value, demand);
    if (is_first) return;
    if (demand.empty()) entry->second.clear();
    for (int axis = 0; axis < entry->second.rank(); ++axis) {
      if (entry->second[axis] != demand[axis]) entry->second[axis].reset();
    }
  }

  // What all readers want, less any position whose symbols may be bound after `value` is computed.
  Demand WantedOf(Value value) {
    Demand demand = wanted_[value];
    for (std::optional<Pin>& pin : demand) {
      if (!pin) continue;
      const std::vector<Dim> own = Symbols(pin->extent);
      auto is_bound = [&](Dim symbol) {
        return input_sizes_.contains(symbol) || std::ranges::count(own, symbol) != 0;
      };
      if (!std::ranges::all_of(Symbols(pin->position), is_bound)) pin.reset();
    }
    return demand;
  }

  bool IsPinned(Value value) const { return demands_.contains(value); }

  bool Decide(Value value, const Demand& demand) {
    if (std::ranges::any_of(demand, &std::optional<Pin>::has_value)) demands_[value] = demand;
    return IsPinned(value);
  }

  // A view of `value` that is narrowed whether or not `value` is, for those that need a tensor.
  Value Forward(Value value, const Demand& demand, Builder op) {
    const Value view = op.Materialize(value.shape(), value[LoopIndex(value.shape())]);
    forwarded_.insert(view);
    demands_[view] = demand;
    return view;
  }

  void FindInGenerate(const Node& node) {
    const Value result = node.result();
    const Expr element = *ElementOf(result);
    // Bad data fails the run wherever it lies, and what is computed in advance costs nothing.
    if (!element.Contains(Op::kFault) && !computable_.Contains(result))
      Decide(result, WantedOf(result));
    const PinnedElement& pinned =
        elements_
            .try_emplace(result, element, result.shape(),
                         IsPinned(result) ? demands_.at(result) : Demand())
            .first->second;
    for (Expr load : Loads(pinned.element())) Want(load.tensor(), pinned.DemandOf(load));
  }

  void FindInSoftmax(Block& block, NodePosition node) {
    auto& softmax = std::get<composite::Softmax>(node->As<primitive::Composite>()->operation);
    Demand demand = WantedOf(node->result());
    if (!demand.empty()) demand[softmax.axis.constant_term()].reset();
    if (Decide(node->result(), demand)) {
      softmax.input = Forward(softmax.input, demand, Builder(block, node));
    } else {
      for (Value used : Uses(*node)) Want(used, {});
    }
  }

  void FindInBranches(Node& node) {
    for (size_t i = 0; i < node.results.size(); ++i) {
      const Value result = node.results[i];
      auto is_tensor = [&](const Block& branch) { return branch.results[i].type().is_tensor(); };
      if (!std::ranges::all_of(node.regions, is_tensor)) continue;
      auto within = [&](const Block& branch, const Pin& pin, int axis) {
        const Dim size = branch.results[i].dim(axis);
        return size == result.dim(axis) ? pin : pin.SameEndOf(size);
      };
      Demand demand = WantedOf(result);
      for (int axis = 0; axis < demand.rank(); ++axis) {
        for (const Block& branch : node.regions) {
          if (demand[axis] && !within(branch, *demand[axis], axis)) demand[axis].reset();
        }
      }
      if (!Decide(result, demand)) continue;
      for (Block& branch : node.regions) {
        Demand own = demand;
        for (int axis = 0; axis < own.rank(); ++axis) {
          if (own[axis]) own[axis] = within(branch, *own[axis], axis);
        }
        branch.results[i] = Forward(branch.results[i], own, AtEndOf(branch, node));
      }
    }
  }

  static Builder AtEndOf(Block& branch, const Node& owner) {
    Builder op(branch);
    op.set_origin(owner.origins.front());
    return op;
  }

  void NarrowGenerate(Block& block, NodePosition node) {
    const Value result = node->result();
    const PinnedElement& pinned = elements_.at(result);
    primitive::Generate generate = *node->As<primitive::Generate>();
    generate.element = pinned.OverNarrowShape(Rewrite(pinned.element(), [&](Expr part) {
      if (part.op() != Op::kLoad || !narrowed_.contains(part.tensor())) return part;
      return narrowed_.at(part.tensor())[pinned.NarrowIndex(part, demands_.at(part.tensor()))];
    }));
    if (IsPinned(result)) {
      narrowed_[result] = Builder(block, node).Add(generate, {}, {NarrowType(result)}).result();
    } else {
      node->primitive = generate;
    }
  }

  void NarrowSoftmax(Block& block, NodePosition node) {
    const composite::Softmax& softmax = *node->AsComposite<composite::Softmax>();
    const auto define = softmax.zeroed_rows == ZeroedRows::kNone ? Softmax : SafeSoftmax;
    Builder op(block, node);
    const Value narrow = define(op, narrowed_.at(softmax.input), softmax.axis.constant_term());
    narrowed_[node->result()] = narrow;
    // Its definition may hold checks, which would keep it alive.
    node->regions.clear();
    node->primitive = primitive::Generate{Cast(narrow.dtype(), 0)};
  }

  void NarrowResults(Node& node) {
    for (size_t i = node.results.size(); i-- > 0;) {
      const Value result = node.results[i];
      if (!IsPinned(result)) continue;
      // A size that differs between the branches is a symbol, which this result has bound so far.
      // An empty result takes that over.
      auto differs = [&](const Block& branch) { return branch.results[i].type() != result.type(); };
      if (std::ranges::any_of(node.regions, differs)) {
        for (Block& branch : node.regions) {
          const Shape empty = branch.results[i].shape().Inserting(0, 0);
          branch.results.push_back(AtEndOf(branch, node).Materialize(empty, Condition(false)));
        }
        node.results.emplace_back(Type{DType::kBool, result.shape().Inserting(0, 0)});
      }
      for (Block& branch : node.regions) branch.results[i] = narrowed_.at(branch.results[i]);
      node.results[i] = narrowed_[result] = Value(NarrowType(result));
    }
    for (Value result : node.results) result.set_producer(&node);
  }

  Type NarrowType(Value value) const {
    return {value.dtype(), NarrowShape(value.shape(), demands_.at(value))};
  }

  const ComputableValues computable_;
  absl::flat_hash_set<Dim> input_sizes_;
  absl::flat_hash_map<Value, Demand> wanted_;   // by the readers seen so far
  absl::flat_hash_map<Value, Demand> demands_;  // of the tensors that will be narrowed
  absl::flat_hash_set<Value> forwarded_;
  absl::flat_hash_map<Value, PinnedElement> elements_;
  Replacements narrowed_;
};

}  // namespace

void NarrowToDemand(Graph& graph) {
  Narrower narrower(graph);
  narrower.FindDemands(graph.body);
  narrower.Narrow(graph.body);
}

}  // namespace limber
