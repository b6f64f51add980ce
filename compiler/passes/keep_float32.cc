// A value of 16 bits that is computed in float32 gets a twin, which is that float32. Whatever would
// widen the value reads the twin, and the value is left to those that need it rounded.

#include "compiler/ir/builder.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

constexpr DType kWide = DType::kFloat32;

// Whether the least change in an operand may change the result altogether.
bool Jumps(Expr part) {
  const Op op = part.op();
  return op == Op::kEqual || op == Op::kLess || op == Op::kLessEqual || op == Op::kFloor ||
         op == Op::kCeil || op == Op::kRound;
}

class Widener {
 public:
  explicit Widener(Graph& graph) {
    stored_.insert(graph.body.results.begin(), graph.body.results.end());
    ForEachNode(graph.body, [&](Node& node) {
      if (node.As<primitive::Composite>()) return;
      stored_.insert(node.operands.begin(), node.operands.end());
      for (Block& region : node.regions)
        stored_.insert(region.results.begin(), region.results.end());
    });
  }

  void Visit(Block& block, NodePosition node) {
    ForEachExpr(*node, [&](Expr& expr) { expr = ReadTwins(expr); });
    if (node->As<primitive::Composite>()) return WidenComposite(block, node);
    const auto* generate = node->As<primitive::Generate>();
    if (generate == nullptr || !MayHaveTwin(node->result())) return;
    if (const std::optional<Expr> element = Unrounded(generate->element))
      Pair(node->result(), Builder(block, node).Materialize(node->result().shape(), *element));
  }

 private:
  bool MayHaveTwin(Value value) const { return IsHalf(value.dtype()) && !stored_.contains(value); }

  void Pair(Value half, Value twin) {
    twins_[half] = twin;
    rounded_types_[twin] = half.dtype();
  }

  std::optional<Expr> FromTwin(Expr load) const {
    const auto twin = load.op() == Op::kLoad ? twins_.find(load.tensor()) : twins_.end();
    return twin == twins_.end() ? std::nullopt : std::optional(twin->second[IndexOf(load)]);
  }

  Expr RoundedAgain(Expr x) const {
    const auto type = x.op() == Op::kLoad ? rounded_types_.find(x.tensor()) : rounded_types_.end();
    return type == rounded_types_.end() ? x : Widen(Cast(type->second, x));
  }

  Expr ReadTwins(Expr expr) const {
    if (twins_.empty()) return expr;
    return Rewrite(expr, [&](Expr part) {
      if (part.op() == Op::kCast && part.dtype() == kWide)
        return FromTwin(part.operand(0)).value_or(part);
      if (!Jumps(part)) return part;
      std::vector<Expr> operands;
      for (Expr operand : part.operands()) operands.push_back(RoundedAgain(operand));
      return Rebuild(part, operands);
    });
  }

  // Nothing if the element is exact as it is, or if it is the model's own cast of a tensor.
  std::optional<Expr> Unrounded(Expr element) const {
    if (element.op() == Op::kCast) {
      const Expr computed = element.operand(0);
      if (computed.dtype() != kWide || computed.op() == Op::kLoad) return std::nullopt;
      return computed;
    }
    if (element.op() != Op::kSelect && element.op() != Op::kIf) return FromTwin(element);
    const std::optional<Expr> first = Unrounded(element.operand(1));
    const std::optional<Expr> second = Unrounded(element.operand(2));
    if (!first && !second) return std::nullopt;
    return Apply(element.op(), {element.operand(0), first.value_or(Widen(element.operand(1))),
                                second.value_or(Widen(element.operand(2)))});
  }

  void WidenComposite(Block& block, NodePosition node) {
    ReplaceUses(*node, twins_);
    for (size_t i = 0; i < node->results.size(); ++i) {
      Value& inner = node->regions[0].results[i];
      const Value half = node->results[i];
      if (!MayHaveTwin(half) || !twins_.contains(inner)) continue;
      inner = twins_.at(inner);
      const Value twin = node->results[i] = Value(inner.type());
      twin.set_producer(&*node);
      DefineAs(block, std::next(node), half, Cast(half.dtype(), twin[LoopIndex(half.shape())]),
               node->origins);
      Pair(half, twin);
    }
  }

  absl::flat_hash_set<Value> stored_;  // in 16 bits anyway
  Replacements twins_;
  absl::flat_hash_map<Value, DType> rounded_types_;  // by twin
};

}  // namespace

void KeepFloat32(Graph& graph) {
  Widener widener(graph);
  ForEachPosition(graph.body, [&](Block& block, NodePosition node) { widener.Visit(block, node); });
}

}  // namespace limber
