// Works back from a contraction, out[..] = sum over t of weights[.., t] * value[t, ..]. The weights
// must be a softmax over t of some function of another contraction, of a query with the key at t.

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/ir/rewrite.h"
#include "compiler/passes/contraction.h"
#include "compiler/passes/editing.h"
#include "compiler/passes/key_ranges.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

// How many element-wise nodes may lie between two of the three parts.
constexpr int kMaxChain = 12;

// All over the loop variables of the result, `t` and `d`.
struct Attention {
  Dim t;
  Dim d;
  Expr query;
  Expr key;
  Expr value;
  Expr scale;  // of the query or the key, before their product
  Expr score;  // of TileElement()
  ZeroedRows zeroed_rows = ZeroedRows::kNone;
};

Expr WithoutFloatCasts(Expr x) {
  while (x.op() == Op::kCast && IsFloat(x.operand(0).dtype()) && IsFloat(x.dtype()) &&
         x.dtype() != DType::kFloat64)
    x = x.operand(0);
  return x;
}

const composite::Softmax* SoftmaxOf(Expr x) {
  const Node* node = x.op() == Op::kLoad ? x.tensor().producer() : nullptr;
  return node == nullptr ? nullptr : node->AsComposite<composite::Softmax>();
}

std::optional<Contraction> AsFloat32Contraction(Expr element) {
  const std::optional<Contraction> product = AsContraction(element);
  return product && product->left.dtype() == DType::kFloat32 ? product : std::nullopt;
}

// Factors that shrink go before the product and those that grow after it, so that nothing overflows
// which does not in the model's order.
struct Scales {
  Expr before = Cast(DType::kFloat32, 1);
  Expr after = before;

  void Add(Expr factor) {
    const Expr shrinks = Abs(factor) <= 1;
    before = before * Select(shrinks, factor, 1);
    after = after * Select(shrinks, 1, factor);
  }
};

// Moving an extreme factor, or one that data could make so, would overflow or underflow.
bool IsModerateScale(Expr factor) {
  constexpr double kExtreme = 1 << 16;
  const std::optional<Scalar> constant = factor.constant();
  if (!constant) return factor.indices().empty() && Loads(factor).empty();
  return std::abs(constant->real()) < kExtreme && std::abs(constant->real()) > 1 / kExtreme;
}

// Takes scalar factors out of a query or key, which would otherwise cost a copy of it.
Expr PeelScale(Expr factor, Scales& scales) {
  const Expr* element = factor.op() == Op::kLoad ? ElementOf(factor.tensor()) : nullptr;
  if (element == nullptr || element->op() != Op::kMultiply) return factor;
  for (int side : {0, 1}) {
    const Expr scalar = element->operand(side);
    if (!IsModerateScale(scalar) || !IsView(element->operand(1 - side))) continue;
    scales.Add(scalar);
    return PeelScale(
        ElementAt(element->operand(1 - side), factor.tensor().shape(), IndexOf(factor)), scales);
  }
  return factor;
}

class Matcher {
 public:
  explicit Matcher(Graph& graph) : users_(CountUsers(graph)) {}

  std::optional<Attention> Match(const Contraction& product) const {
    for (const auto& [weights, value] :
         {std::pair(product.left, product.right), std::pair(product.right, product.left)}) {
      Attention attention{.t = product.k, .value = value};
      const std::optional<Expr> logit = FindLogit(weights, attention);
      if (logit && value.DependsOn(attention.t) &&
          FindScore(Cast(DType::kFloat32, *logit), *logit, attention, kMaxChain))
        return attention;
    }
    return std::nullopt;
  }

 private:
  bool HasUsers(Value value, int at_most) const {
    return users_.contains(value) && users_.at(value) <= at_most;
  }

  // The element that the softmax behind `weights` takes in.
  std::optional<Expr> FindLogit(Expr weights, Attention& attention) const {
    for (int step = 0; step < kMaxChain; ++step) {
      const std::vector<Expr> loads = Loads(weights);
      const auto next = std::ranges::find_if(
          loads, [](Expr load) { return ElementOf(load.tensor()) != nullptr; });
      if (next == loads.end()) break;
      if (!HasUsers(next->tensor(), 1) || ElementOf(next->tensor())->Contains(Op::kReduce))
        return std::nullopt;
      weights = Replace(weights, *next, Inline(*next));
    }
    weights = WithoutFloatCasts(weights);
    if (weights.op() == Op::kSelect && weights.operand(0) == IsNan(weights.operand(2)) &&
        weights.operand(1) == Cast(weights.dtype(), 0)) {
      attention.zeroed_rows = ZeroedRows::kAll;
      weights = WithoutFloatCasts(weights.operand(2));
    }
    const composite::Softmax* softmax = SoftmaxOf(weights);
    const int readers = attention.zeroed_rows == ZeroedRows::kAll ? 2 : 1;
    if (softmax == nullptr || !HasUsers(weights.tensor(), readers) ||
        weights.dtype() == DType::kFloat64)
      return std::nullopt;

    attention.zeroed_rows = std::max(attention.zeroed_rows, softmax->zeroed_rows);

    const int64_t axis = softmax->axis.constant_term();
    const Index at = IndexOf(weights);
    const bool runs_along_row =
        at[axis] == Expr(attention.t) && weights.tensor().dim(axis) == attention.t.extent() &&
        std::ranges::none_of(at.Without(axis),
                             [&](Expr index) { return index.DependsOn(attention.t); });
    if (!runs_along_row) return std::nullopt;
    return softmax->input[at];
  }

  // Looks for the product of query and key behind `load`, which is part of `score`.
  bool FindScore(Expr score, Expr load, Attention& attention, int steps) const {
    if (load.op() != Op::kLoad || ElementOf(load.tensor()) == nullptr ||
        !load.DependsOn(attention.t) || steps == 0)
      return false;
    const Expr element = Inline(load);
    if (const std::optional<Contraction> product = AsFloat32Contraction(element)) {
      const auto [query, key] = product->left.DependsOn(attention.t)
                                    ? std::pair(product->right, product->left)
                                    : std::pair(product->left, product->right);
      if (query.DependsOn(attention.t) || !HasUsers(load.tensor(), 1) ||
          !IsUnconditional(score, load))
        return false;
      Scales scales;
      attention.d = product->k;
      attention.query = PeelScale(query, scales);
      attention.key = PeelScale(key, scales);
      attention.scale = scales.before;
      attention.score = Replace(score, load, Cast(load.dtype(), TileElement() * scales.after));
      return true;
    }
    if (element.Contains(Op::kReduce)) return false;
    return std::ranges::any_of(Loads(element), [&](Expr inner) {
      return FindScore(Replace(score, load, element), inner, attention, steps - 1);
    });
  }

  // Behind a lazy If, the product's index need not be valid for every key.
  static bool IsUnconditional(Expr expr, Expr load) {
    bool unconditional = true;
    ForEachPart(expr, [&](Expr part) {
      if (part.op() == Op::kIf && std::ranges::count(Loads(part), load) != 0) unconditional = false;
    });
    return unconditional;
  }

  absl::flat_hash_map<Value, int> users_;
};

enum AxisRole { kBatch, kQuery, kFeature };

AxisRole RoleOf(Dim variable, const Attention& attention) {
  const bool in_key = attention.key.DependsOn(variable);
  if (!in_key && !attention.query.DependsOn(variable) && !attention.score.DependsOn(variable))
    return kFeature;
  return in_key || attention.value.DependsOn(variable) ? kBatch : kQuery;
}

composite::Attention OperationOf(Builder& op, const Attention& attention, const Shape& shape,
                                 Masks masks) {
  std::array<AxisGroup, 3> groups;
  const Shape variables = LoopVariables(shape);
  for (int axis = 0; axis < shape.rank(); ++axis)
    groups[RoleOf(variables[axis], attention)].Add(axis, variables[axis]);
  const auto& [batch, queries, features] = groups;
  const AxisGroup keys = GroupOf(attention.t);
  const AxisGroup depth = GroupOf(attention.d);
  auto matrices = [&](Expr element, const AxisGroup& rows, const AxisGroup& columns) {
    return op.Materialize(SizesOf({batch, rows, columns}),
                          Cast(DType::kFloat32, Regroup(element, {batch, rows, columns})));
  };

  composite::Attention result = {
      .query = matrices(attention.query, queries, depth),
      .key = matrices(attention.key, keys, depth),
      .value = matrices(attention.value, keys, features),
      .scale = op.Generate(DType::kFloat32, {}, [&](const Index&) { return attention.scale; }),
      .zeroed_rows = attention.zeroed_rows,
      .batch_axes = batch.axes,
      .query_axes = queries.axes,
      .feature_axes = features.axes};
  AddScores(op, result, Regroup(attention.score, {batch, queries, keys}));

  // Searching a mask that nothing shares could cost more than it saves.
  const std::optional<Expr> mask = MaskOf(attention.score);
  auto is_shared = [&](Dim variable) { return !mask->DependsOn(variable); };
  if (mask && mask->DependsOn(attention.t) &&
      std::ranges::any_of(batch.variables.Then(queries.variables), is_shared)) {
    const KeyRange range = UnmaskedKeys(op, shape, attention.t, *mask, masks);
    auto for_each_query = [&](Expr bound) {
      return op.Materialize(SizesOf({batch, queries}), Regroup(bound, {batch, queries}));
    };
    result.first_keys = for_each_query(range.first);
    result.key_ends = for_each_query(range.end);
  }
  return result;
}

}  // namespace

void RecognizeAttention(Graph& graph, Masks masks) {
  const Matcher matcher(graph);
  ForEachPosition(graph.body, [&](Block& block, NodePosition node) {
    const auto* generate = node->As<primitive::Generate>();
    const std::optional<Contraction> product =
        generate == nullptr ? std::nullopt : AsFloat32Contraction(generate->element);
    if (const std::optional<Attention> attention =
            product ? matcher.Match(*product) : std::nullopt) {
      Builder op(block, node);
      WrapInComposite(*node, OperationOf(op, *attention, node->result().shape(), masks));
    }
  });
}

}  // namespace limber
