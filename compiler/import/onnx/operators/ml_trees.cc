#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "compiler/import/onnx/operators/ml_arguments.h"
#include "compiler/import/onnx/operators/ml_scores.h"
#include "compiler/ops/decision_trees.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/table.h"

namespace limber::onnx_import {
namespace {

using Integers = std::vector<int64_t>;
using Test = DecisionTrees::Test;
using Weight = DecisionTrees::Weight;

constexpr int64_t kMaxTargets = 1 << 24;

// A number from the attribute `name`, which must be below `limit`.
int32_t Below(int64_t limit, std::string_view name, int64_t number) {
  Expect(number >= 0 && number < limit, "attribute '", name, "': expected a number from 0 to ",
         limit - 1, ", got ", number);
  return static_cast<int32_t>(number);
}

int32_t TargetCount(OnnxNode& node) {
  const auto count = node.Get<int64_t>("n_targets");
  Expect(count > 0 && count <= kMaxTargets, "attribute 'n_targets': expected 1 to ", kMaxTargets,
         ", got ", count);
  return static_cast<int32_t>(count);
}

// Given as floats or as a tensor, under either of its names.
std::vector<double> Reals(OnnxNode& node, const std::string& name) {
  const Value list = FindOneList(node, {name, name + "_as_tensor"});
  if (!list) return {};
  Expect(IsFloat(list.dtype()), "attribute '", name, "': expected floats, got ", list.type());
  return NumbersIn<double>(list);
}

std::vector<double> Reals(OnnxNode& node, const std::string& name, size_t length) {
  std::vector<double> reals = Reals(node, name);
  ExpectLength(name, reals.size(), length);
  return reals;
}

// The attributes with an element for each node that both formats have.
struct NodeColumns {
  NodeColumns(OnnxNode& node, size_t count)
      : features(ListAttribute<int64_t>(node, "nodes_featureids", count)),
        if_true(ListAttribute<int64_t>(node, "nodes_truenodeids", count)),
        if_false(ListAttribute<int64_t>(node, "nodes_falsenodeids", count)),
        nan_passes(ListAttribute<int64_t>(node, "nodes_missing_value_tracks_true")) {
    if (nan_passes.empty()) nan_passes.resize(count);
    ExpectLength("nodes_missing_value_tracks_true", nan_passes.size(), count);
    Reals(node, "nodes_hitrates");  // only a hint
  }

  // Without its children.
  DecisionTrees::Split SplitAt(size_t i, Test test, double value) const {
    return {.test = test,
            .nan_passes = nan_passes[i] != 0,
            .feature = Below(INT32_MAX, "nodes_featureids", features[i]),
            .value = value};
  }

  Integers features;
  Integers if_true;
  Integers if_false;
  Integers nan_passes;
};

// Absent for a leaf.
std::optional<Test> TestNamed(std::string_view mode) {
  static constexpr std::string_view kModes[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                                "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  if (mode == "LEAF") return std::nullopt;
  const auto* found = std::ranges::find(kModes, mode);
  Expect(found != std::end(kModes), "attribute 'nodes_modes': unknown mode '", mode, "'");
  return static_cast<Test>(found - kModes);
}

// The classifier's and the regressor's format, in which a node is known by its tree's id and its
// own, and the first one of each tree is the root. `prefix` starts the names of the weights.
DecisionTrees ReadTreesWithIds(OnnxNode& node, const std::string& prefix, int32_t target_count) {
  const auto modes = ListAttribute<std::string>(node, "nodes_modes");
  const Integers tree_ids = ListAttribute<int64_t>(node, "nodes_treeids", modes.size());
  const Integers ids = ListAttribute<int64_t>(node, "nodes_nodeids", modes.size());
  const std::vector<double> values = Reals(node, "nodes_values", modes.size());
  const NodeColumns columns(node, modes.size());

  DecisionTrees trees = {.target_count = target_count};
  absl::flat_hash_map<int64_t, absl::flat_hash_map<int64_t, int32_t>> nodes_by_tree;
  std::vector<size_t> positions;  // of the splits
  for (size_t i = 0; i < modes.size(); ++i) {
    const std::optional<Test> test = TestNamed(modes[i]);
    const int32_t number = test ? static_cast<int32_t>(positions.size()) : ~trees.leaf_count++;
    auto& nodes = nodes_by_tree[tree_ids[i]];
    if (nodes.empty()) trees.roots.push_back(number);
    Expect(nodes.emplace(ids[i], number).second, "attribute 'nodes_nodeids': tree ", tree_ids[i],
           " has node ", ids[i], " twice");
    if (!test) continue;
    trees.splits.push_back(columns.SplitAt(i, *test, values[i]));
    positions.push_back(i);
  }
  auto find = [&](std::string_view name, int64_t tree, int64_t id) {
    const auto& nodes = nodes_by_tree[tree];
    const auto found = nodes.find(id);
    Expect(found != nodes.end(), "attribute '", name, "': tree ", tree, " has no node ", id);
    return found->second;
  };
  for (size_t split = 0; split < positions.size(); ++split) {
    const size_t i = positions[split];
    trees.splits[split].if_true = find("nodes_truenodeids", tree_ids[i], columns.if_true[i]);
    trees.splits[split].if_false = find("nodes_falsenodeids", tree_ids[i], columns.if_false[i]);
  }

  const std::string targets_name = prefix + "_ids";
  const std::string leaves_name = prefix + "_nodeids";
  const Integers targets = ListAttribute<int64_t>(node, targets_name);
  const Integers owners = ListAttribute<int64_t>(node, prefix + "_treeids", targets.size());
  const Integers leaves = ListAttribute<int64_t>(node, leaves_name, targets.size());
  const std::vector<double> weights = Reals(node, prefix + "_weights", targets.size());
  std::vector<bool> has_weight(trees.leaf_count);
  for (size_t i = 0; i < targets.size(); ++i) {
    const int32_t target = Below(target_count, targets_name, targets[i]);
    const int32_t leaf = ~find(leaves_name, owners[i], leaves[i]);
    // ONNX Runtime ignores the weights that old converters gave to splits, and with a single target
    // all but the first of a leaf.
    if (leaf < 0 || (target_count == 1 && has_weight[leaf])) continue;
    has_weight[leaf] = true;
    trees.weights.push_back({leaf, target, weights[i]});
  }
  return trees;
}

// The sets are in the order of their splits, and each ends with a NaN.
std::vector<std::vector<double>> ReadSets(OnnxNode& node) {
  std::vector<std::vector<double>> sets(1);
  for (const double member : Reals(node, "membership_values")) {
    if (std::isnan(member)) {
      sets.emplace_back();
    } else {
      sets.back().push_back(member);
    }
  }
  if (sets.back().empty()) sets.pop_back();
  return sets;
}

// TreeEnsemble's format, in which splits and leaves are known by their positions.
DecisionTrees ReadTreesWithPositions(OnnxNode& node) {
  const std::vector<double> values = Reals(node, "nodes_splits");
  const int64_t count = std::ssize(values);
  const Value mode_list = GetOneList(node, {"nodes_modes"});
  Expect(IsInteger(mode_list.dtype()), "attribute 'nodes_modes' has the wrong type");
  const Integers modes = NumbersIn<int64_t>(mode_list);
  ExpectLength("nodes_modes", modes.size(), count);
  const Integers true_is_leaf = ListAttribute<int64_t>(node, "nodes_trueleafs", count);
  const Integers false_is_leaf = ListAttribute<int64_t>(node, "nodes_falseleafs", count);
  const NodeColumns columns(node, count);

  DecisionTrees trees = {.sets = ReadSets(node), .target_count = TargetCount(node)};
  const Integers targets = ListAttribute<int64_t>(node, "leaf_targetids");
  for (const double weight : Reals(node, "leaf_weights", targets.size())) {
    const int32_t leaf = trees.leaf_count++;
    trees.weights.push_back(
        {leaf, Below(trees.target_count, "leaf_targetids", targets[leaf]), weight});
  }
  auto child = [&](std::string_view name, int64_t number, int64_t is_leaf) {
    return is_leaf != 0 ? ~Below(trees.leaf_count, name, number) : Below(count, name, number);
  };
  int32_t sets = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto test =
        static_cast<Test>(Below(static_cast<int>(Test::kMember) + 1, "nodes_modes", modes[i]));
    DecisionTrees::Split& split = trees.splits.emplace_back(columns.SplitAt(i, test, values[i]));
    split.if_true = child("nodes_truenodeids", columns.if_true[i], true_is_leaf[i]);
    split.if_false = child("nodes_falsenodeids", columns.if_false[i], false_is_leaf[i]);
    if (test == Test::kMember) split.set = sets++;
  }
  Expect(sets == std::ssize(trees.sets), "attribute 'membership_values': expected ", sets,
         " sets, got ", trees.sets.size());
  for (const int64_t root : node.Get<Integers>("tree_roots"))
    trees.roots.push_back(Below(count, "tree_roots", root));
  return trees;
}

Value WithBase(Builder& op, Value scores, const std::vector<double>& base) {
  if (base.empty()) return scores;
  ExpectLength("base_values", base.size(), scores.dim(1).constant_term());
  return Map(op, scores, List(std::vector<float>(base.begin(), base.end())), std::plus());
}

Outputs AdaptTreeEnsemble(Builder& op, OnnxNode& node) {
  const Value rows = InputRows(op, node);
  ExpectFloat(rows);
  const auto aggregate =
      static_cast<Aggregate>(Below(static_cast<int>(Aggregate::kMaximum) + 1, "aggregate_function",
                                   node.Int("aggregate_function", 1)));
  const auto transform =
      static_cast<PostTransform>(Below(static_cast<int>(PostTransform::kProbit) + 1,
                                       "post_transform", node.Int("post_transform", 0)));
  const Value scores =
      EvaluateTrees(op, rows, ReadTreesWithPositions(node), aggregate, ComputeType(rows.dtype()));
  return Convert(op, Transformed(op, scores, transform), rows.dtype());
}

Outputs AdaptTreeEnsembleRegressor(Builder& op, OnnxNode& node) {
  using enum Aggregate;
  constexpr Aggregate kAggregates[] = {kSum, kAverage, kMinimum, kMaximum};
  const Aggregate aggregate =
      kAggregates[node.Choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"})];
  const Value rows = InputRows(op, node);
  const DecisionTrees trees = ReadTreesWithIds(node, "target", TargetCount(node));
  const std::vector<double> base = Reals(node, "base_values");
  Value scores = WithBase(op, EvaluateTrees(op, rows, trees, aggregate, DType::kFloat32), base);
  // In ONNX Runtime, one of several targets that no leaf has given a weight loses its base too.
  if (base.size() > 1) {
    scores = Map(op, scores, TargetsReached(op, rows, trees),
                 [](Expr score, Expr has) { return Select(has, score, 0); });
  }
  return Transformed(op, scores, PostTransformOf(node));
}

// Its outputs are as ONNX Runtime has them, where a class that no leaf has given a weight is not
// the same as one that has scored 0.
class TreeClassifier {
 public:
  TreeClassifier(Builder& op, OnnxNode& node)
      : op_(op),
        rows_(InputRows(op, node)),
        labels_(ClassLabels(node, "classlabels_int64s")),
        trees_(ReadTreesWithIds(node, "class", labels_.dim(0).constant_term())),
        base_(Reals(node, "base_values")),
        transform_(PostTransformOf(node)),
        sums_(EvaluateTrees(op, rows_, trees_, Aggregate::kSum, DType::kFloat32)) {}

  Outputs Classify() const {
    if (trees_.target_count == 1) return OneClass();
    return trees_.target_count == 2 ? TwoClasses() : ManyClasses();
  }

 private:
  bool AllWeights(auto predicate) const { return std::ranges::all_of(trees_.weights, predicate); }

  Outputs OneClass() const {
    const Value score = WithBase(op_, sums_, base_);
    auto is_positive = [&](Expr row) { return score[{row, 0}] > 0; };
    return {labels_.dtype() == DType::kString
                ? BestLabels(op_, score, labels_)
                : BinaryLabels(op_, score.dim(0), NumberedLabels(labels_), is_positive),
            Transformed(op_, score, transform_)};
  }

  // Converters give all weights to class 0, and mean them for class 1.
  Outputs TwoClasses() const {
    Expect(base_.size() <= 2, "attribute 'base_values': expected at most 2 elements, got ",
           base_.size());
    const bool is_one_sided =
        AllWeights([&](Weight weight) { return weight.target == trees_.weights[0].target; });
    const bool is_probability =
        is_one_sided && AllWeights([](Weight weight) { return !(weight.value < 0); });
    const Value reached = TargetsReached(op_, rows_, trees_);
    auto has = [&](Expr row, int target) { return reached[{row, target}]; };
    auto first = [&](Expr row) { return sums_[{row, 0}] + (base_.empty() ? 0 : base_[0]); };
    auto second = [&](Expr row) {
      return base_.size() == 2 ? sums_[{row, 0}] + base_[1] : sums_[{row, 1}];
    };
    auto shown = [&](Expr row, int target) {
      if (target == 1) return Select(has(row, 1), second(row), 0);
      const Expr mirrored =
          base_.size() == 2 ? Select(has(row, 1), -second(row), first(row)) : first(row);
      return Select(has(row, 0), mirrored, 0);
    };

    const Dim count = sums_.dim(0);
    const Value pair = op_.Generate(DType::kFloat32, sums_.shape(), [&](const Index& at) {
      return Select(Eq(at[1], 0), shown(at[0], 0), shown(at[0], 1));
    });
    Value scores = Transformed(op_, pair, transform_);
    if (base_.size() < 2) {
      const Value score = op_.Generate(DType::kFloat32, {count, 1},
                                       [&](const Index& at) { return shown(at[0], 0); });
      const Opposite opposite = is_probability ? Opposite::kComplement : Opposite::kNegative;
      scores = Where(op_, Narrow(op_, reached, 1, 1, 1), scores,
                     BothClasses(op_, score, opposite, transform_));
    }
    const bool keeps_labels = is_one_sided || labels_.dtype() == DType::kString;
    auto is_second = [&](Expr row) {
      return Select(has(row, 1), shown(row, 1), shown(row, 0)) > (is_probability ? 0.5 : 0);
    };
    return {BinaryLabels(op_, count, keeps_labels ? labels_ : NumberedLabels(labels_), is_second),
            scores};
  }

  Outputs ManyClasses() const {
    const Value scores = WithBase(op_, sums_, base_);
    Value candidates = scores;
    if (base_.empty() && !AllWeights([](Weight weight) { return weight.value > 0; })) {
      candidates = Map(op_, scores, TargetsReached(op_, rows_, trees_), [](Expr score, Expr has) {
        return Select(has, score, Lowest(DType::kFloat32));
      });
    }
    return {BestLabels(op_, candidates, labels_), Transformed(op_, scores, transform_)};
  }

  Builder& op_;
  const Value rows_;
  const Value labels_;
  const DecisionTrees trees_;
  const std::vector<double> base_;
  const PostTransform transform_;
  const Value sums_;
};

Outputs AdaptTreeEnsembleClassifier(Builder& op, OnnxNode& node) {
  return TreeClassifier(op, node).Classify();
}

constexpr OnnxOperator kOperators[] = {
    {"TreeEnsemble", 1, AdaptTreeEnsemble},
    {"TreeEnsembleClassifier", 1, AdaptTreeEnsembleClassifier},
    {"TreeEnsembleRegressor", 1, AdaptTreeEnsembleRegressor},
};

const OnnxFamily kFamily("Trees", kOperators, kMlDomain);

}  // namespace
}  // namespace limber::onnx_import
