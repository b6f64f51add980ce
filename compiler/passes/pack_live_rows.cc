// Each packed tensor gets a twin that holds only the live rows. The padded tensors are left for
// RemoveDeadNodes. An attention sees the packed rows as one long sequence, in which each query's
// range of keys lies within its own sequence.

#include <algorithm>
#include <cmath>

#include "compiler/ir/rewrite.h"
#include "compiler/ops/reduce.h"
#include "compiler/passes/contraction.h"
#include "compiler/passes/live_rows.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

Values DefinitionOf(Builder& op, const composite::Attention& attention) {
  const Value weights = attention.zeroed_rows == ZeroedRows::kMasked
                            ? SafeSoftmax(op, attention.scores, 2)
                            : Softmax(op, attention.scores, 2);
  const Shape shape = attention.query.shape().With(2, attention.value.dim(2));
  const Index at = LoopIndex(shape);
  return {op.Materialize(shape, Reduce(Op::kAdd, weights.dim(2), [&](Expr k) {
                           Expr weight = weights[at.With(2, k)];
                           if (attention.zeroed_rows == ZeroedRows::kAll)
                             weight = Select(IsNan(weight), 0, weight);
                           return weight * attention.value[at.With(1, k)];
                         }))};
}

class Packer {
 public:
  Packer(Block& block, const LiveRows& live)
      : block_(block), live_(live), batch_(live.batch), start_(HoistMasks()), rows_(FindRows()) {}

  void Run() {
    for (auto node = start_; node != block_.nodes.end(); ++node) {
      Builder op(block_, node);
      if (const auto found = live_.attentions.find(&*node); found != live_.attentions.end()) {
        PackAttention(op, *node->AsComposite<composite::Attention>(), found->second.grouped);
        node->regions.clear();
        node->primitive = primitive::Generate{found->second.view};
        if (!live_.IsPacked(found->second.grouped)) Unpack(*node, found->second.grouped);
      }
      auto* generate = node->As<primitive::Generate>();
      if (generate == nullptr) continue;
      if (live_.IsPacked(node->result())) {
        PackGenerate(op, *generate, node->result());
      } else {
        generate->element = Rewrite(generate->element, [&](Expr part) { return Unpacked(part); });
      }
    }
  }

 private:
  // Moves the masks, and the checks that they rely on, before the first packed node. Returns that.
  NodePosition HoistMasks() const {
    const SymbolSet inputs = SymbolsOf(block_.parameters);
    const auto start = std::ranges::find_if(block_.nodes, [&](const Node& node) {
      return !node.results.empty() && live_.IsPacked(node.result());
    });
    for (auto next = start; next != block_.nodes.end();) {
      const NodePosition node = next++;
      const bool moves = node->As<primitive::Require>()
                             ? NeedsOnly(*node, inputs)
                             : !node->results.empty() && live_.masks.contains(node->result());
      if (moves) block_.nodes.splice(start, block_.nodes, node);
    }
    return start;
  }

  PackedRows FindRows() const {
    Builder op(block_, start_);
    const Shape shape = {batch_.sequences};
    const Index at = LoopIndex(shape);
    auto stored = [&](Expr element) { return op.Materialize(shape, element)[at]; };
    Span needed = {batch_.length, Dim(0)};
    for (const Span& need : live_.needs)
      needed = needed.Hull({stored(need.first), stored(need.end)});
    needed = {stored(needed.first), stored(needed.end)};

    // A query whose keys are all masked gives weight to every row of its sequence.
    Span all = needed;
    for (auto node = start_; node != block_.nodes.end(); ++node) {
      const auto found = live_.attentions.find(&*node);
      if (found == live_.attentions.end()) continue;
      const auto& attention = *node->AsComposite<composite::Attention>();
      const Dim head = Dim::FreshIndex(HeadsOf(attention, batch_));
      const Dim query = Dim::FreshIndex(attention.query.dim(1));
      const Span keys = KeysOf(attention, batch_, head, {at[0], query});
      Expr spreads = keys.end <= keys.first;
      if (live_.IsPacked(found->second.grouped)) spreads = spreads && needed.Contains(query);
      const Span need =
          Span{Select(spreads, Dim(0), batch_.length), Select(spreads, batch_.length, Dim(0))}
              .Over(query)
              .Over(head);
      all = all.Hull({stored(need.first), stored(need.end)});
    }
    return {op, batch_, all, count_};
  }

  // Rows that are not live read as 0. Nothing that is kept depends on them.
  Expr Unpacked(Expr part) const {
    if (part.op() != Op::kLoad || !twins_.contains(part.tensor())) return part;
    const RowLayout& layout = live_.packed.at(part.tensor());
    const Row row = layout.RowOf(IndexOf(part));
    return If(rows_.SpanOf(row.sequence).Contains(row.position),
              twins_.at(part.tensor())[layout.Packed(IndexOf(part), rows_.PlaceOf(row))], 0);
  }

  // The result of an attention whose queries are all computed, from [heads, all queries, features].
  void Unpack(Node& node, Value grouped) {
    const Value twin = twins_.extract(grouped).mapped();
    Expr& element = node.As<primitive::Generate>()->element;
    element = Rewrite(element, [&](Expr part) {
      if (part.op() != Op::kLoad || part.tensor() != grouped) return part;
      const Index batch = Unflatten(part.operand(0), {batch_.sequences, twin.dim(0)});
      return twin[{batch[1], batch[0] * grouped.dim(1) + part.operand(1), part.operand(2)}];
    });
  }

  // `expr`, which is over a row of loop variables, for a row that may come from data.
  static Expr AtRow(Expr expr, const Row& variables, const Row& row) {
    return Substitute(expr, {*variables.sequence.size(), *variables.position.size()},
                      {row.sequence, row.position});
  }

  void PackGenerate(Builder& op, primitive::Generate generate, Value result) {
    const RowLayout& layout = live_.packed.at(result);
    const Shape shape = layout.PackedShape(result.shape(), count_);
    const Index at = LoopIndex(shape);
    const Expr place = at[layout.position_axis()];
    const Row row = {Dim::FreshIndex(batch_.sequences), Dim::FreshIndex(batch_.length)};
    const Expr element = Rewrite(
        ElementAt(generate.element, result.shape(), layout.Padded(at, row)), [&](Expr part) {
          if (part.op() != Op::kLoad || !twins_.contains(part.tensor())) return part;
          return twins_.at(
              part.tensor())[live_.packed.at(part.tensor()).Packed(IndexOf(part), place)];
        });
    generate.element = AtRow(element, row, rows_.RowAt(place));
    twins_[result] = op.Add(generate, {}, {{result.dtype(), shape}}).result();
  }

  void PackAttention(Builder& op, const composite::Attention& padded, Value grouped) {
    const Dim heads = HeadsOf(padded, batch_);
    const bool packs_queries = live_.IsPacked(grouped);
    const Shape all_queries = {batch_.sequences, padded.query.dim(1)};
    const Shape scores = {heads, packs_queries ? count_ : Product(all_queries), count_};
    const Index at = LoopIndex(scores);
    const Index in_padded = Unflatten(at[1], all_queries);
    const Row query = packs_queries ? rows_.RowAt(at[1]) : Row{in_padded[0], in_padded[1]};

    composite::Attention packed = {.key = twins_.at(padded.key),
                                   .value = twins_.at(padded.value),
                                   .scale = padded.scale,
                                   .zeroed_rows = padded.zeroed_rows,
                                   .batch_axes = {0},
                                   .query_axes = {1},
                                   .feature_axes = {2}};
    const Shape queries = scores.With(2, padded.query.dim(2));
    packed.query =
        packs_queries ? twins_.at(padded.query)
                      : op.Materialize(
                            queries, Inline(padded.query[{query.sequence * heads + at[0],
                                                          query.position, LoopIndex(queries)[2]}]));

    const Row row = {Dim::FreshIndex(all_queries[0]), Dim::FreshIndex(all_queries[1])};
    const Span keys = KeysOf(padded, batch_, at[0], row);
    auto packed_bound = [&](Expr bound, Dim if_none) {
      const Expr position = AtRow(Select(keys.first < keys.end, bound, if_none), row, query);
      return Tabulated(op, scores.Before(2), rows_.PlaceOf({query.sequence, position}));
    };
    const Span range = {packed_bound(keys.first, 0), packed_bound(keys.end, batch_.length)};
    packed.first_keys = op.Materialize(scores.Before(2), range.first);
    packed.key_ends = op.Materialize(scores.Before(2), range.end);

    const Dim key = Dim::FreshIndex(batch_.length);
    const Expr score = ElementAt(ScoreOf(padded), padded.scores.shape(),
                                 {row.sequence * heads + at[0], row.position, key});
    const Expr packed_score =
        Substitute(AtRow(score, row, query), {key}, {rows_.PositionAt(query.sequence, at[2])});
    AddScores(op, packed, If(range.Contains(at[2]), packed_score, -INFINITY));
    twins_[grouped] = op.Composite(packed, [&] { return DefinitionOf(op, packed); })[0];
  }

  Block& block_;
  const LiveRows& live_;
  const PaddedBatch batch_;
  const Dim count_ = Dim::Symbol("rows");
  const NodePosition start_;
  const PackedRows rows_;
  Replacements twins_;
};

}  // namespace

void PackLiveRows(Graph& graph) {
  if (const std::optional<LiveRows> live = FindLiveRows(graph)) Packer(graph.body, *live).Run();
}

}  // namespace limber
