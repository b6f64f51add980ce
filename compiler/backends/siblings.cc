#include "compiler/backends/siblings.h"

#include <tuple>

#include "compiler/backends/lowering.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/editing.h"

namespace limber {

Value Siblings::Family::Joined(Builder& op) const {
  const Shape joined = weights[0].second.With(2, columns);
  const Index at = LoopIndex(joined);
  Expr element = Cast(weights[0].first.dtype(), 0);
  for (Dim first = 0; const auto& [weight, shape] : weights) {
    const Expr there = ElementAt(weight, shape, at.With(2, at[2] - first));
    element = If(at[2] >= first && at[2] < first + shape[2], there, element);
    first += shape[2];
  }
  return op.Materialize(joined, element);
}

Siblings::Siblings(Graph& graph, absl::FunctionRef<bool(const composite::MatMul&)> takes_part) {
  ForEachBlock(graph.body, [&](Block& block) {
    using Key = std::tuple<Expr, std::vector<Dim>, DType>;
    absl::flat_hash_map<Key, std::shared_ptr<Family>> families;
    for (const Node& node : block.nodes) {
      const auto* matmul = node.AsComposite<composite::MatMul>();
      if (matmul == nullptr || !IsFloat(matmul->left.dtype()) || !IsFloat(matmul->right.dtype()) ||
          !CheckWorthARoutine(*matmul).ok() || !takes_part(*matmul))
        continue;
      const Expr* left = ElementOf(matmul->left.values);
      const Expr* right = ElementOf(matmul->right.values);
      const Shape& shape = matmul->right.values.shape();
      // The first of a family reads the weights of all, which only constants allow.
      if (left == nullptr || right == nullptr || !IsView(*right) ||
          !right->tensor().is_constant() || shape[0] != 1 || !shape[1].constant() ||
          !shape[2].constant())
        continue;
      auto& family = families[Key(*left, matmul->left.values.shape(), right->dtype())];
      if (family == nullptr || family->weights.size() == kMostSiblings)
        family = std::make_shared<Family>();
      members_[matmul] = {family, family->columns};
      family->weights.emplace_back(*right, shape);
      family->columns += shape[2];
    }
  });
  absl::erase_if(members_,
                 [](const auto& entry) { return entry.second.family->weights.size() == 1; });
}

std::optional<Siblings::Member> Siblings::Take(const composite::MatMul& matmul) {
  auto found = members_.extract(&matmul);
  return found ? std::optional(std::move(found.mapped())) : std::nullopt;
}

}  // namespace limber
