#include <algorithm>
#include <bit>
#include <map>

#include "compiler/backends/cpu/lower.h"
#include "compiler/backends/routine_call.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ops/table.h"
#include "kernels/cpu/forest.h"

namespace limber {
namespace {

using cpu::kForestGroup;

// With fewer rows than this, threads share out the trees instead.
constexpr int64_t kFewRows = 64;
constexpr int64_t kMaxShares = 8;
constexpr int64_t kMinNodesPerShare = 8192;

// NarrowConstants may have put a constant behind a cast.
std::vector<float> FloatsOf(Value constant) {
  return NumbersIn<float>(constant.is_constant() ? constant
                                                 : Loads(*ElementOf(constant))[0].tensor());
}

template <typename Record>
Value RecordTable(std::vector<Record> records) {
  Shape shape = {records.size(), sizeof(Record) / sizeof(int32_t)};
  return Table(DType::kInt32, std::move(shape), std::move(records));
}

// A forest's constants, as the routine reads them.
class ForestLayout {
 public:
  explicit ForestLayout(const composite::Forest& forest)
      : children_(NumbersIn<int32_t>(forest.children)),
        thresholds_(FloatsOf(forest.thresholds)),
        leaves_(FloatsOf(forest.leaves)),
        given_width_(forest.leaves.dim(1).constant_term()),
        first_children_(thresholds_.size()) {
    ChooseColumns(NumbersIn<int32_t>(forest.features), NumbersIn<int32_t>(forest.nan_children));
    GroupTrees(NumbersIn<int32_t>(forest.roots), NumbersIn<int32_t>(forest.first_targets));
  }

  bool fits() const { return fits_; }
  int64_t groups() const { return std::ssize(trees_) / kForestGroup; }
  int64_t width() const {
    return given_width_ == 1 ? 1 : (given_width_ + cpu::kLeafLanes - 1) & -cpu::kLeafLanes;
  }

  int64_t MostShares() const {
    const int64_t worthwhile = std::min(groups(), std::ssize(nodes_) / kMinNodesPerShare);
    return std::bit_floor<uint32_t>(std::clamp<int64_t>(worthwhile, 1, kMaxShares));
  }

  cpu::ForestCall<Symbolic> Arguments() && {
    return {.column_count = columns_.size(),
            .column_bits = column_bits_,
            .columns = RecordTable(std::move(columns_)),
            .node_count = nodes_.size(),
            .nodes = RecordTable(std::move(nodes_)),
            .groups = groups(),
            .trees = RecordTable(std::move(trees_)),
            .width = width(),
            .leaves = width() == 1 ? Value() : PaddedLeaves()};
  }

 private:
  void ChooseColumns(const std::vector<int32_t>& features,
                     const std::vector<int32_t>& nan_children) {
    absl::flat_hash_map<std::pair<int32_t, int32_t>, int32_t> numbers;
    for (size_t split = 0; split < features.size(); ++split) {
      const auto [column, is_new] =
          numbers.try_emplace({features[split], nan_children[split]}, columns_.size() + 1);
      if (is_new) columns_.push_back({features[split], nan_children[split] == 0 ? 0 : UINT32_MAX});
      column_of_.push_back(column->second);
    }
    column_bits_ = std::bit_width(columns_.size());
    fits_ &= std::ssize(columns_) < cpu::kMaxForestColumns;
  }

  int32_t DepthOf(int32_t node, int32_t limit) const {
    if (node < 0 || limit == 0) return 0;
    const int32_t first = DepthOf(children_[2 * node], limit - 1);
    if (first == limit - 1) return limit;
    return 1 + std::max(first, DepthOf(children_[2 * node + 1], limit - 1));
  }

  // Trees of like depth go together, since a group takes as many steps as its deepest.
  void GroupTrees(const std::vector<int32_t>& roots, const std::vector<int32_t>& targets) {
    std::map<int32_t, std::multimap<int32_t, int32_t>> roots_by_target_and_depth;
    for (size_t tree = 0; tree < roots.size(); ++tree) {
      roots_by_target_and_depth[targets[tree]].emplace(DepthOf(roots[tree], cpu::kDeepTree),
                                                       roots[tree]);
    }
    for (const auto& [target, by_depth] : roots_by_target_and_depth) {
      trees_.resize(trees_.size() + -by_depth.size() % kForestGroup);
      for (const auto [depth, root] : by_depth) {
        const auto first = static_cast<int32_t>(nodes_.size());
        PlaceTree(root);
        trees_.push_back({first, static_cast<int32_t>(nodes_.size()) - first, depth, target});
      }
    }
  }

  // Depth first, so that the last steps of a walk stay within a cache line.
  void PlaceTree(int32_t root) {
    std::vector<std::pair<int32_t, int64_t>> pending = {{root, nodes_.size()}};
    nodes_.emplace_back();
    while (!pending.empty()) {
      const auto [node, position] = pending.back();
      pending.pop_back();
      if (node < 0) {
        nodes_[position] = Leaf(~node);
        continue;
      }
      int64_t& first_child = first_children_[node];
      if (first_child == 0) {
        first_child = std::ssize(nodes_);
        nodes_.resize(first_child + 2);
        for (const int child : {1, 0})
          pending.emplace_back(children_[2 * node + child], first_child + child);
      }
      nodes_[position] = Split(node, first_child - position);
    }
  }

  cpu::ForestNode Leaf(int64_t leaf) {
    if (width() == 1) return {std::bit_cast<uint32_t>(leaves_[leaf]), 0};
    const int64_t start = (leaf + 1) * width();
    fits_ &= std::in_range<uint32_t>(start);
    return {static_cast<uint32_t>(start), 0};
  }

  cpu::ForestNode Split(int32_t split, int64_t distance) {
    const float threshold = thresholds_[split] == 0 ? 0 : thresholds_[split];  // never -0
    const int64_t link = distance << column_bits_ | column_of_[split];
    fits_ &= std::in_range<int32_t>(link);
    return {cpu::OrderedKey(std::bit_cast<uint32_t>(threshold)), static_cast<int32_t>(link)};
  }

  // After one of zeros.
  Value PaddedLeaves() const {
    const int64_t count = std::ssize(leaves_) / given_width_;
    std::vector<float> padded((count + 1) * width());
    for (int64_t leaf = 0; leaf < count; ++leaf)
      std::copy_n(&leaves_[leaf * given_width_], given_width_, &padded[(leaf + 1) * width()]);
    return List(std::move(padded));
  }

  const std::vector<int32_t> children_;
  const std::vector<float> thresholds_;
  const std::vector<float> leaves_;
  const int64_t given_width_;

  // For each split. A split may have several parents, and its children are placed once.
  std::vector<int32_t> column_of_;
  std::vector<int64_t> first_children_;

  std::vector<cpu::ForestColumn> columns_;
  int column_bits_ = 0;
  std::vector<cpu::ForestNode> nodes_ = {{}};
  std::vector<cpu::ForestTree> trees_;
  bool fits_ = true;
};

}  // namespace

Lowered LowerForest(Builder& op, const composite::Forest& forest, Value result) {
  ForestLayout layout(forest);
  if (!layout.fits()) return Decline("its trees are too large for so many features");
  const Dim rows = result.dim(0);
  const Dim trees = forest.roots.dim(0);
  const Dim targets = result.dim(1) + layout.width() - forest.leaves.dim(1);
  const Dim shares = Select(rows < kFewRows, Dim(layout.MostShares()), Dim(1));
  const Value totals(Type{DType::kFloat64, {shares, rows + cpu::kSpareRows, targets}});

  cpu::ForestCall<Symbolic> call = std::move(layout).Arguments();
  call.rows = rows;
  call.features = forest.rows.dim(1);
  call.values = forest.rows;
  call.shares = shares;
  call.targets = targets;
  call.totals = totals;
  CallRoutine(op, "forest", call, Flops({rows, trees, forest.leaves.dim(1)}), {totals});
  return Values{op.Generate(DType::kFloat32, result.shape(), [&](const Index& at) {
    return Reduce(Op::kAdd, shares, [&](Expr share) { return totals[at.Inserting(0, share)]; });
  })};
}

}  // namespace limber
