// Demand flows backwards. A row is needed by an attention that does not mask its key, by a reader
// of one position, by a reader that multiplies it by a mask, and by the same row of a packed
// tensor. Any other reader needs the whole tensor.

#include "compiler/passes/live_rows.h"

#include <algorithm>

#include "compiler/ir/rewrite.h"
#include "compiler/passes/contraction.h"

namespace limber {
namespace {

// How many nodes may lie between an input and the mask that is made from it.
constexpr int kMaxMaskSteps = 12;

// The first attention with a mask tells the length, and an input of that length the sequences.
std::optional<PaddedBatch> FindBatch(const Graph& graph) {
  for (const Node& node : graph.body.nodes) {
    const auto* attention = node.AsComposite<composite::Attention>();
    if (attention == nullptr || !attention->first_keys) continue;
    const Dim length = attention->key.dim(1);
    for (Value input : graph.body.parameters) {
      if (input.type().is_tensor() && input.rank() >= 2 && input.dim(1) == length && length != 1 &&
          input.dim(0) != 0 && input.dim(0) != length)
        return PaddedBatch{input.dim(0), length};
    }
  }
  return std::nullopt;
}

// The condition under which `part` uses `load`, if it does nothing else with it.
std::optional<Expr> GuardOf(Expr part, Expr load) {
  const auto* const found = std::ranges::find(part.operands(), load);
  if (found == part.operands().end() || std::ranges::count(part.operands(), load) != 1)
    return std::nullopt;
  const int64_t place = found - part.operands().begin();
  if (part.op() == Op::kMultiply) return Ne(part.operand(place == 0 ? 1 : 0), 0);
  if ((part.op() != Op::kSelect && part.op() != Op::kIf) || place == 0) return std::nullopt;
  return place == 1 ? part.operand(0) : !part.operand(0);
}

class Analysis {
 public:
  Analysis(Graph& graph, const PaddedBatch& batch)
      : block_(graph.body),
        inputs_(block_.parameters.begin(), block_.parameters.end()),
        input_symbols_(SymbolsOf(block_.parameters)),
        sequence_(Dim::Index(0, batch.sequences)),
        live_{.batch = batch} {}

  std::optional<LiveRows> Run() {
    for (Value result : block_.results) WantWhole(result);
    for (auto node = block_.nodes.rbegin(); node != block_.nodes.rend(); ++node) {
      auto is_mask = [&](Value result) { return live_.masks.contains(result); };
      if (std::ranges::any_of(node->results, is_mask)) {
        // The masks will move up to the first packed node, which cannot lie before one that stays.
        if (!NeedsOnly(*node, input_symbols_)) break;
        for (Value used : Uses(*node)) WantAsMask(used);
      } else {
        Visit(*node);
      }
    }
    for (const auto& [tensor, need] : needs_) {
      if (live_.IsPacked(tensor)) live_.needs.push_back(need);
    }
    auto is_input = [&](Value mask) { return inputs_.contains(mask); };
    const bool may_be_padded =
        std::ranges::any_of(live_.masks, is_input) || std::ranges::any_of(live_.masks, IsOpaque);
    const bool operands_agree = std::ranges::all_of(live_.attentions, [&](const auto& entry) {
      const auto& attention = *entry.first->template AsComposite<composite::Attention>();
      return live_.IsPacked(attention.key) && live_.IsPacked(attention.value) &&
             live_.IsPacked(attention.query) == live_.IsPacked(entry.second.grouped);
    });
    return saves_a_product_ && may_be_padded && operands_agree ? std::optional(std::move(live_))
                                                               : std::nullopt;
  }

 private:
  static bool IsOpaque(Value value) { return value.producer() != nullptr && !ElementOf(value); }

  void WantWhole(Value tensor) {
    wanted_.insert(tensor);
    whole_.insert(tensor);
  }

  void WantAsMask(Value tensor) {
    WantWhole(tensor);
    live_.masks.insert(tensor);
  }

  void WantRows(Value tensor, const Span& need) {
    wanted_.insert(tensor);
    needs_.emplace_back(tensor, need);
  }

  std::optional<RowLayout> LayoutOf(Value tensor) const {
    const auto known = layouts_.find(tensor);
    return known != layouts_.end() ? known->second : RowLayout::Of(tensor.shape(), live_.batch);
  }

  void Visit(const Node& node) {
    const auto* attention = node.AsComposite<composite::Attention>();
    const bool is_pure = node.As<primitive::Generate>() || node.As<primitive::Composite>();
    auto is_wanted = [&](Value result) { return wanted_.contains(result); };
    if (is_pure && std::ranges::none_of(node.results, is_wanted)) return;
    if (const auto* generate = node.As<primitive::Generate>()) {
      VisitElement(node.result(), generate->element);
    } else if (attention != nullptr && attention->first_keys &&
               attention->key.dim(1) == live_.batch.length &&
               HeadsOf(*attention, live_.batch) != 0) {
      VisitAttention(node, *attention);
    } else {
      for (Value used : Uses(node)) WantWhole(used);
    }
  }

  void VisitElement(Value result, Expr element) {
    const std::optional<RowLayout> layout = LayoutOf(result);
    // Bad data fails the run wherever it lies.
    if (!layout || whole_.contains(result) || element.Contains(Op::kFault)) {
      for (Expr load : Loads(element)) VisitLoadOfWholeTensor(element, load);
      return;
    }
    live_.packed.emplace(result, *layout);
    saves_a_product_ |= AsContraction(element).has_value();
    const Row row = {Dim::FreshIndex(live_.batch.sequences), Dim::FreshIndex(live_.batch.length)};
    const Index at = layout->Padded(LoopIndex(layout->PackedShape(result.shape(), 1)), row);
    for (Expr load : Loads(ElementAt(element, result.shape(), at))) {
      const std::optional<RowLayout> source = LayoutOf(load.tensor());
      wanted_.insert(load.tensor());
      if (!source || source->RowOf(IndexOf(load)) != row) WantWhole(load.tensor());
    }
  }

  void VisitLoadOfWholeTensor(Expr element, Expr load) {
    const std::optional<RowLayout> layout = LayoutOf(load.tensor());
    if (!layout || element.Contains(Op::kFault)) return WantWhole(load.tensor());
    const Row row = layout->RowOf(IndexOf(load));
    std::optional<Span> need = OnePosition(row.position);
    if (!need) need = UnmaskedPositions(element, load, row);
    if (need) return WantRows(load.tensor(), *need);
    WantWhole(load.tensor());
  }

  std::optional<Span> OnePosition(Expr position) const {
    auto is_always_zero = [](Dim variable) { return (variable.extent() <= 1).proved(); };
    if (!position.size() || !std::ranges::all_of(position.indices(), is_always_zero))
      return std::nullopt;
    const Dim only = ReplaceIndices(*position.size(), [](Dim) { return Dim(0); });
    return NeedsOnly(only, input_symbols_) ? std::optional(Span{only, only + 1}) : std::nullopt;
  }

  std::optional<Span> UnmaskedPositions(Expr element, Expr load, const Row& row) {
    auto is_variable = [](Expr index, Dim extent) {
      const Dim size = index.size().value_or(-1);
      return extent == 1 ? size == 0 : size.kind() == Dim::Kind::kIndex && size.extent() == extent;
    };
    if (!is_variable(row.sequence, live_.batch.sequences) ||
        !is_variable(row.position, live_.batch.length))
      return std::nullopt;
    std::vector<Expr> users;
    ForEachPart(element, [&](Expr part) {
      if (std::ranges::count(part.operands(), load) != 0) users.push_back(part);
    });
    std::optional<Expr> guard = users.size() == 1 ? GuardOf(users[0], load) : std::nullopt;
    if (guard) guard = OverInputs(*guard);
    // Behind a lazy If, the mask need not exist for every row.
    if (!guard || (element.Contains(Op::kIf) && element != users[0])) return std::nullopt;
    const Shape own = {*row.sequence.size(), *row.position.size()};
    auto is_own = [&](Dim variable) { return std::ranges::count(own, variable) != 0; };
    if (!std::ranges::all_of(guard->indices(), is_own)) return std::nullopt;
    // A factor that is the same at every position, such as GELU's half, marks no padding.
    if (std::ranges::count(guard->indices(), own[1]) == 0) return std::nullopt;

    for (Expr mask : Loads(*guard)) WantAsMask(mask.tensor());
    const Dim t = Dim::FreshIndex(live_.batch.length);
    const Expr is_used = Substitute(*guard, own, {sequence_, t});
    return Span{Select(is_used, t, t.extent()), Select(is_used, t + 1, Dim(0))}.Over(t);
  }

  // `expr` with loads from inputs and constants alone, if that takes few steps.
  std::optional<Expr> OverInputs(Expr expr) const {
    for (int step = 0; step < kMaxMaskSteps; ++step) {
      std::vector<Expr> loads = Loads(expr);
      std::erase_if(loads, [&](Expr load) {
        return load.tensor().is_constant() || inputs_.contains(load.tensor());
      });
      if (loads.empty())
        return NeedsOnly(expr, input_symbols_) ? std::optional(expr) : std::nullopt;
      const Expr* element = ElementOf(loads[0].tensor());
      if (element == nullptr || element->Contains(Op::kReduce) || element->Contains(Op::kFault))
        break;
      expr = Replace(expr, loads[0], Inline(loads[0]));
    }
    return std::nullopt;
  }

  void VisitAttention(const Node& node, const composite::Attention& attention) {
    const Shape& shape = node.result().shape();
    const Value grouped(
        Type{DType::kFloat32, attention.query.shape().With(2, attention.value.dim(2))});
    Index at;
    for (const Axes& axes : {attention.batch_axes, attention.query_axes, attention.feature_axes})
      at.push_back(Flatten(LoopIndex(shape).Pick(axes), shape.Pick(axes)));
    const Expr view = Cast(node.result().dtype(), grouped[at]);
    live_.attentions.emplace(&node, GroupedResult{grouped, view});

    const Dim heads = HeadsOf(attention, live_.batch);
    const RowLayout by_heads(0, {live_.batch.sequences, heads}, 1);
    for (Value operand : {attention.query, attention.key, attention.value, grouped})
      layouts_.emplace(operand, by_heads);
    if (attention.query.dim(1) != live_.batch.length) layouts_.at(grouped).reset();
    VisitElement(node.result(), view);
    wanted_.insert(attention.query);
    if (LayoutOf(grouped) && !whole_.contains(grouped)) {
      live_.packed.emplace(grouped, by_heads);
    } else {
      WantWhole(attention.query);
    }

    const Dim head = Dim::FreshIndex(heads);
    const Dim query = Dim::FreshIndex(attention.query.dim(1));
    const Span keys = KeysOf(attention, live_.batch, head, {sequence_, query});
    for (Value operand : {attention.key, attention.value}) wanted_.insert(operand);
    live_.needs.push_back(keys.Over(query).Over(head));
    for (Expr load : Loads(keys.first + keys.end)) WantAsMask(load.tensor());
    for (Expr load : Loads(ScoreOf(attention))) WantWhole(load.tensor());
    WantWhole(attention.scale);
  }

  Block& block_;
  const absl::flat_hash_set<Value> inputs_;
  const SymbolSet input_symbols_;
  const Dim sequence_;
  LiveRows live_;
  absl::flat_hash_map<Value, std::optional<RowLayout>> layouts_;  // that are no guess
  absl::flat_hash_set<Value> wanted_;
  absl::flat_hash_set<Value> whole_;
  std::vector<std::pair<Value, Span>> needs_;
  bool saves_a_product_ = false;
};

}  // namespace

std::optional<LiveRows> FindLiveRows(Graph& graph) {
  const std::optional<PaddedBatch> batch = FindBatch(graph);
  return batch ? Analysis(graph, *batch).Run() : std::nullopt;
}

Dim HeadsOf(const composite::Attention& attention, const PaddedBatch& batch) {
  return DivideExactly(attention.key.dim(0), batch.sequences).value_or(0);
}

Span KeysOf(const composite::Attention& attention, const PaddedBatch& batch, Expr head,
            const Row& query) {
  const Index at = {query.sequence * HeadsOf(attention, batch) + head, query.position};
  return {Inline(attention.first_keys[at]), Inline(attention.key_ends[at])};
}

}  // namespace limber
