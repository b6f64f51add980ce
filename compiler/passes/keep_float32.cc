// A value of 16 bits that is computed in float32 gets a twin, which is that float32. Whatever would
// widen the value reads the twin, and the value is left to those that need it rounded.

#include <algorithm>

#include "compiler/ir/builder.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

constexpr DType kWide = DType::kFloat32;

// Whether the least change in an operand may change the result altogether.
bool Jumps(Expr part) {
  switch (part.op()) {
    case Op::kEqual:
    case Op::kLess:
    case Op::kLessEqual:
    case Op::kFloor:
    case Op::kCeil:
    case Op::kRound:
    case Op::kBitcast: return true;
    case Op::kCast: return !IsFloat(part.dtype());
    case Op::kMath: return part.function() == Math::fmod;
    default: return false;
  }
}

// Whether its result is one of its operands, give or take the sign and the type.
bool Picks(Expr part) {
  const Op op = part.op() == Op::kReduce ? part.combine() : part.op();
  return op == Op::kCast || op == Op::kSelect || op == Op::kIf || op == Op::kMinimum ||
         op == Op::kMaximum || op == Op::kAbs || op == Op::kNegate;
}

// The values that all their readers must see rounded: those that are stored in their own type
// anyway, and those that reach a jump.
class RoundedValues {
 public:
  explicit RoundedValues(Graph& graph) {
    values_.insert(graph.body.results.begin(), graph.body.results.end());
    ForEachNode(graph.body, [&](Node& node) {
      if (node.As<primitive::Composite>()) return;
      values_.insert(node.operands.begin(), node.operands.end());
      for (Block& region : node.regions)
        values_.insert(region.results.begin(), region.results.end());
      ForEachExpr(node, [&](Expr expr) {
        ForEachPart(expr, [&](Expr part) {
          if (Jumps(part)) std::ranges::for_each(Loads(part), [&](Expr load) { AddSources(load); });
        });
      });
    });
  }

  bool Contains(Value value) const { return values_.contains(value); }

 private:
  void AddSources(Expr x) {
    if (!IsFloat(x.dtype()) || !visited_.insert(x).second) return;
    if (x.op() == Op::kLoad) {
      values_.insert(x.tensor());
      if (const Expr* element = ElementOf(x.tensor())) AddSources(*element);
    } else if (Picks(x)) {
      for (Expr operand : x.operands()) AddSources(operand);
    }
  }

  absl::flat_hash_set<Value> values_;
  absl::flat_hash_set<Expr> visited_;
};

class Widener {
 public:
  explicit Widener(Graph& graph) : rounded_(graph) {}

  void Visit(Block& block, NodePosition node) {
    ForEachExpr(*node, [&](Expr& expr) { expr = ReadTwins(expr); });
    if (node->As<primitive::Composite>()) return WidenComposite(block, node);
    const auto* generate = node->As<primitive::Generate>();
    if (generate == nullptr || !MayHaveTwin(node->result())) return;
    if (const std::optional<Expr> element = Unrounded(generate->element))
      twins_[node->result()] = Builder(block, node).Materialize(node->result().shape(), *element);
  }

 private:
  bool MayHaveTwin(Value value) const { return IsHalf(value.dtype()) && !rounded_.Contains(value); }

  std::optional<Expr> FromTwin(Expr load) const {
    const auto twin = load.op() == Op::kLoad ? twins_.find(load.tensor()) : twins_.end();
    return twin == twins_.end() ? std::nullopt : std::optional(twin->second[IndexOf(load)]);
  }

  Expr ReadTwins(Expr expr) const {
    if (twins_.empty()) return expr;
    return Rewrite(expr, [&](Expr part) {
      const bool widens = part.op() == Op::kCast && part.dtype() == kWide;
      return widens ? FromTwin(part.operand(0)).value_or(part) : part;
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
      twins_[half] = twin;
    }
  }

  const RoundedValues rounded_;
  Replacements twins_;
};

}  // namespace

void KeepFloat32(Graph& graph) {
  Widener widener(graph);
  ForEachPosition(graph.body, [&](Block& block, NodePosition node) { widener.Visit(block, node); });
}

}  // namespace limber
