// Brings trees with any tests and sparse leaves into the one form of composite::Forest.

#include "compiler/ops/decision_trees.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/forest.h"
#include "compiler/ops/searching.h"
#include "compiler/ops/table.h"

namespace limber {
namespace {

using Test = DecisionTrees::Test;
using Weight = DecisionTrees::Weight;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int64_t kMaxLeafElements = int64_t{1} << 29;

// The splits that some root leads to, each after its children.
std::vector<int32_t> ChildrenFirst(const DecisionTrees& trees) {
  enum class State : uint8_t { kNew, kOpen, kDone };
  std::vector<State> states(trees.splits.size());
  std::vector<int32_t> order;
  std::vector<int32_t> pending(trees.roots.rbegin(), trees.roots.rend());
  while (!pending.empty()) {
    const int32_t node = pending.back();
    if (node >= 0 && states[node] == State::kNew) {
      states[node] = State::kOpen;
      for (const int32_t child : {trees.splits[node].if_false, trees.splits[node].if_true}) {
        Expect(child < 0 || states[child] != State::kOpen, "a tree has a cycle");
        pending.push_back(child);
      }
      continue;
    }
    pending.pop_back();
    if (node >= 0 && std::exchange(states[node], State::kDone) == State::kOpen)
      order.push_back(node);
  }
  return order;
}

// The outcomes of a test along the numbers: `first` up to and with the first bound, and the other
// one after each bound.
struct Outcomes {
  bool first = false;
  std::vector<double> bounds;

  void FlipAfter(double value) {
    if (!std::isnan(value)) bounds.push_back(value);
  }
  void FlipBefore(double value) {
    if (value == -kInfinity) first = !first;
    if (value > -kInfinity) bounds.push_back(std::nextafter(value, -kInfinity));
  }
};

Outcomes OutcomesOf(const DecisionTrees::Split& split, const DecisionTrees& trees) {
  const Test test = split.test;
  const bool is_upper_bound = test == Test::kAtMost || test == Test::kLess;
  Outcomes outcomes = {test == Test::kUnequal || (is_upper_bound && !std::isnan(split.value))};
  if (test == Test::kMember) {
    std::vector<double> members = trees.sets[split.set];
    std::ranges::sort(members);
    members.erase(std::ranges::unique(members).begin(), members.end());
    for (const double member : members) {
      outcomes.FlipBefore(member);
      outcomes.FlipAfter(member);
    }
    return outcomes;
  }
  if (test != Test::kAtMost && test != Test::kGreater) outcomes.FlipBefore(split.value);
  if (test != Test::kLess && test != Test::kAtLeast) outcomes.FlipAfter(split.value);
  return outcomes;
}

// Splits that only ask whether a feature is at most a bound, each after its children.
struct Bisections {
  std::vector<int32_t> features;
  std::vector<double> bounds;
  std::vector<int32_t> nan_children;
  std::vector<int32_t> children;

  // A binary search, which leads to `even` or `odd` as that many of `sorted` are below the feature.
  int32_t Add(int32_t feature, absl::Span<const double> sorted, int32_t even, int32_t odd,
              int32_t if_nan) {
    if (sorted.empty()) return even;
    const size_t middle = sorted.size() / 2;
    const int32_t low = Add(feature, sorted.first(middle), even, odd, if_nan);
    if (middle % 2 == 0) std::swap(even, odd);
    const int32_t high = Add(feature, sorted.subspan(middle + 1), even, odd, if_nan);
    features.push_back(feature);
    bounds.push_back(sorted[middle]);
    // A further search has both outcomes.
    nan_children.push_back(middle > 0 || low == if_nan ? 0 : 1);
    children.insert(children.end(), {low, high});
    return static_cast<int32_t>(features.size()) - 1;
  }

  int64_t Depth() const {
    std::vector<int32_t> depths = {0};  // that of a leaf, and then of each split
    auto depth_of = [&](int32_t node) { return depths[std::max(node + 1, 0)]; };
    for (size_t i = 0; i < children.size(); i += 2)
      depths.push_back(1 + std::max(depth_of(children[i]), depth_of(children[i + 1])));
    return std::ranges::max(depths);
  }
};

// The weights of each leaf.
class LeafWeights {
 public:
  explicit LeafWeights(const DecisionTrees& trees) : weights_(trees.weights) {
    if (!std::ranges::is_sorted(weights_, {}, &Weight::leaf))
      std::ranges::stable_sort(weights_, {}, &Weight::leaf);
    starts_.resize(trees.leaf_count + 1);
    for (const Weight& weight : weights_) ++starts_[weight.leaf + 1];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  }

  absl::Span<const Weight> operator[](int32_t leaf) const {
    return absl::MakeSpan(weights_).subspan(starts_[leaf], starts_[leaf + 1] - starts_[leaf]);
  }

 private:
  std::vector<Weight> weights_;
  std::vector<int64_t> starts_;
};

// For each tree, `of_leaf` of its leaves, joined.
template <typename Summary>
std::vector<Summary> SummarizeTrees(const DecisionTrees& trees, const std::vector<int32_t>& order,
                                    auto of_leaf, auto join) {
  std::vector<Summary> of_splits(trees.splits.size());
  auto of_node = [&](int32_t node) -> Summary {
    return node < 0 ? of_leaf(~node) : of_splits[node];
  };
  for (const int32_t split : order) {
    of_splits[split] =
        join(of_node(trees.splits[split].if_true), of_node(trees.splits[split].if_false));
  }
  std::vector<Summary> of_trees;
  for (const int32_t root : trees.roots) of_trees.push_back(of_node(root));
  return of_trees;
}

// Each tree's target, if no tree has several.
std::optional<std::vector<int32_t>> SoleTargets(const DecisionTrees& trees,
                                                const std::vector<int32_t>& order,
                                                const LeafWeights& weights) {
  constexpr int32_t kNone = -1;
  constexpr int32_t kSeveral = INT32_MAX;
  auto join = [&](int32_t a, int32_t b) {
    return a == b || std::min(a, b) == kNone ? std::max(a, b) : kSeveral;
  };
  auto of_leaf = [&](int32_t leaf) {
    int32_t target = kNone;
    for (const Weight& weight : weights[leaf]) target = join(target, weight.target);
    return target;
  };
  std::vector<int32_t> targets = SummarizeTrees<int32_t>(trees, order, of_leaf, join);
  if (std::ranges::count(targets, kSeveral) != 0) return std::nullopt;
  std::ranges::replace(targets, kNone, 0);
  return targets;
}

// Leaves as dense rows. Equal ones are shared, which leaves few of a fully grown classifier's.
struct DenseLeaves {
  DenseLeaves(const LeafWeights& weights, int32_t count, int64_t width, Op combine) {
    absl::flat_hash_map<std::vector<std::pair<int32_t, uint64_t>>, int32_t> seen;
    std::vector<std::pair<int32_t, uint64_t>> content;
    for (int32_t leaf = 0; leaf < count; ++leaf) {
      const int64_t start = std::ssize(elements);
      numbers.push_back(static_cast<int32_t>(start / width));
      if (width > 1) {
        content.clear();
        for (const Weight& weight : weights[leaf])
          content.emplace_back(weight.target, std::bit_cast<uint64_t>(weight.value));
        const auto [equal, is_new] = seen.try_emplace(content, numbers.back());
        numbers.back() = equal->second;
        if (!is_new) continue;
      }
      Expect(start + width <= kMaxLeafElements, "the leaves, with all their ", width,
             " targets, would have more than ", kMaxLeafElements, " elements");
      elements.resize(start + width, Identity(combine, DType::kFloat64).real());
      for (const Weight& weight : weights[leaf]) {
        double& element = elements[start + weight.target % width];
        const Scalar terms[] = {Scalar::FromReal(DType::kFloat64, element),
                                Scalar::FromReal(DType::kFloat64, weight.value)};
        element = Fold(combine, DType::kFloat64, terms).real();
      }
    }
  }

  std::vector<int32_t> numbers;  // of each leaf's row
  std::vector<double> elements;
};

// Sets the forest's rows and thresholds to float32s that compare as `rows` and `bounds` do.
void CompareAsFloat32(Builder& op, Value rows, const std::vector<double>& bounds,
                      composite::Forest& forest) {
  std::vector<float> thresholds;
  if (rows.dtype() != DType::kFloat64 || bounds.empty()) {
    for (const double bound : bounds) {
      const auto nearest = static_cast<float>(bound);
      thresholds.push_back(nearest > bound ? std::nextafter(nearest, -INFINITY) : nearest);
    }
    forest.rows = Convert(op, rows, DType::kFloat32);
  } else {
    // A number's stand-in is as many float32s above 1 as there are bounds below the number.
    constexpr auto kOne = std::bit_cast<int32_t>(1.0F);
    std::vector<double> sorted = bounds;
    std::ranges::sort(sorted);
    sorted.erase(std::ranges::unique(sorted).begin(), sorted.end());
    for (const double bound : bounds) {
      const auto below = std::ranges::lower_bound(sorted, bound) - sorted.begin();
      thresholds.push_back(std::bit_cast<float>(kOne + static_cast<int32_t>(below)));
    }
    const Value counts = SearchSorted(op, List(std::move(sorted)), rows, /*after_equals=*/false);
    forest.rows = op.Generate(DType::kFloat32, rows.shape(), [&](const Index& at) {
      return Select(IsNan(rows[at]), Cast(DType::kFloat32, rows[at]),
                    Bitcast(DType::kFloat32, Cast(DType::kInt32, counts[at]) + kOne));
    });
  }
  forest.thresholds = List(std::move(thresholds));
}

Value CombineLeaves(Builder& op, Value rows, const DecisionTrees& trees, Op combine, DType dtype) {
  const std::vector<int32_t> order = ChildrenFirst(trees);
  const LeafWeights weights(trees);
  const std::optional<std::vector<int32_t>> targets = SoleTargets(trees, order, weights);
  const int64_t width = targets ? 1 : trees.target_count;
  DenseLeaves leaves(weights, trees.leaf_count, width, combine);

  Bisections splits;
  std::vector<int32_t> replacements(trees.splits.size());
  auto replaced = [&](int32_t node) {
    return node < 0 ? ~leaves.numbers[~node] : replacements[node];
  };
  for (const int32_t number : order) {
    const DecisionTrees::Split& split = trees.splits[number];
    auto child = [&](bool passes) { return replaced(passes ? split.if_true : split.if_false); };
    Outcomes outcomes = OutcomesOf(split, trees);
    // Even where all numbers go one way, NaN may not.
    if (outcomes.bounds.empty()) outcomes.FlipAfter(kInfinity);
    replacements[number] =
        splits.Add(split.feature, outcomes.bounds, child(outcomes.first), child(!outcomes.first),
                   child(split.nan_passes || split.test == Test::kUnequal));
  }
  std::vector<int32_t> roots;
  for (const int32_t root : trees.roots) roots.push_back(replaced(root));

  if (!splits.features.empty()) {
    const int32_t last = std::ranges::max(splits.features);
    op.Require(rows.dim(1) > last, "the trees read feature ", last, ", but the input has shape ",
               rows.shape());
  }
  const int64_t depth = splits.Depth();
  const Shape leaf_shape = {std::ssize(leaves.elements) / width, width};
  composite::Forest forest = {
      .roots = List(std::move(roots)),
      .features = List(std::move(splits.features)),
      .nan_children = List(std::move(splits.nan_children)),
      .children = Table({splits.bounds.size(), 2}, std::move(splits.children)),
      .leaves = dtype == DType::kFloat64
                    ? Table(leaf_shape, std::move(leaves.elements))
                    : Table(leaf_shape,
                            std::vector<float>(leaves.elements.begin(), leaves.elements.end())),
      .first_targets = List(targets.value_or(std::vector<int32_t>(trees.roots.size())))};
  CompareAsFloat32(op, rows, splits.bounds, forest);
  return WalkForest(op, forest, depth, trees.target_count, combine);
}

}  // namespace

Value EvaluateTrees(Builder& op, Value rows, const DecisionTrees& trees, Aggregate aggregate,
                    DType dtype) {
  if (aggregate == Aggregate::kSum || aggregate == Aggregate::kAverage) {
    const auto divisor = aggregate == Aggregate::kSum ? 1 : std::ssize(trees.roots);
    return Map(op, CombineLeaves(op, rows, trees, Op::kAdd, dtype),
               [&](Expr sum) { return divisor == 1 ? sum : sum / divisor; });
  }
  const Op extreme = aggregate == Aggregate::kMinimum ? Op::kMinimum : Op::kMaximum;
  return Map(op, CombineLeaves(op, rows, trees, extreme, dtype),
             [&](Expr found) { return Select(Eq(found, Identity(extreme, dtype)), 0, found); });
}

Value TargetsReached(Builder& op, Value rows, const DecisionTrees& trees) {
  // Nearly always, each target is in every leaf of some tree or in no leaf at all.
  using Targets = std::vector<int32_t>;
  const LeafWeights weights(trees);
  auto of_leaf = [&](int32_t leaf) {
    Targets targets;
    for (const Weight& weight : weights[leaf]) targets.push_back(weight.target);
    std::ranges::sort(targets);
    return targets;
  };
  auto common = [](const Targets& a, const Targets& b) {
    Targets both;
    std::ranges::set_intersection(a, b, std::back_inserter(both));
    return both;
  };
  std::vector<uint8_t> is_certain(trees.target_count);
  for (const Targets& tree :
       SummarizeTrees<Targets>(trees, ChildrenFirst(trees), of_leaf, common)) {
    for (const int32_t target : tree) is_certain[target] = 1;
  }
  if (std::ranges::all_of(trees.weights,
                          [&](Weight weight) { return is_certain[weight.target]; })) {
    const Value always = Table(DType::kBool, {trees.target_count}, std::move(is_certain));
    return op.Generate(DType::kBool, {rows.dim(0), trees.target_count},
                       [&](const Index& at) { return always[{at[1]}]; });
  }

  DecisionTrees counting = trees;
  for (Weight& weight : counting.weights) weight.value = 1;
  return Convert(op, CombineLeaves(op, rows, counting, Op::kAdd, DType::kFloat32), DType::kBool);
}

}  // namespace limber
