// Each step of a walk waits for two loads, one after the other. So several walks always advance
// together: those of a batch of rows through one tree, or those of one row through a group of
// trees.

#include "kernels/cpu/forest.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "kernels/abi.h"
#include "kernels/cpu/routines/tasks.h"
#include "kernels/cpu/tiles/vector.h"

namespace limber::cpu {
namespace {

constexpr int64_t kWalks = kForestGroup;
constexpr int64_t kLineBytes = 64;
constexpr int64_t kNodesPerLine = kLineBytes / sizeof(ForestNode);

// A plane for each row of a batch, so that one register addresses the keys of all. A plane's size
// is an odd number of cache lines, which spreads them over the cache's sets.
constexpr int64_t kPlane = kMaxForestColumns;
static_assert(kPlane * sizeof(uint32_t) % (2 * kLineBytes) == kLineBytes);
struct Keys {
  uint32_t planes[kWalks * kPlane];
};

using Positions = uint32_t[kWalks];

constexpr hn::FixedTag<float, kLeafLanes> kLeafFloats;
constexpr hn::FixedTag<double, kLeafLanes> kTotals;

class Forest {
 public:
  explicit Forest(const ForestArguments& arguments)
      : a_(arguments),
        nodes_(static_cast<const ForestNode*>(a_.nodes)),
        trees_(static_cast<const ForestTree*>(a_.trees)) {}

  // As many as keep their keys in the first-level cache, or more if those still take less room than
  // a tree, which each block has to fetch anew.
  int64_t BatchesPerBlock() const {
    constexpr int64_t kCachedBytes = 16 << 10;
    const int64_t batch_bytes = kWalks * KeysPerRow() * int64_t{sizeof(uint32_t)};
    const int64_t wanted = std::max(kCachedBytes, MeanTreeBytes()) / batch_bytes;
    return std::min(std::max<int64_t>(wanted, 4), kPlane / KeysPerRow());
  }

  // A larger tree has more levels, and also lies in a slower cache.
  double CyclesPerRow() const {
    const int64_t levels = std::bit_width(MeanTreeBytes() / sizeof(ForestNode));
    const int64_t per_tree = levels * levels / 2 + a_.width;
    return static_cast<double>(2 * KeysPerRow() + a_.groups * kForestGroup * per_tree);
  }

  void Sum(const abi::Launch* launch, Range rows, Range groups, double* totals, Keys& keys) const {
    totals += rows.begin * a_.targets;
    for (int64_t i = 0; i < rows.size * a_.targets; ++i) totals[i] = 0;

    const int64_t batches = rows.size / kWalks;
    for (int64_t row = 0; row < batches * kWalks; ++row)
      Encode(rows.begin + row, keys.planes + row % kWalks * kPlane + row / kWalks * KeysPerRow());
    StopCheck stops(launch);
    for (int64_t i = groups.begin * kForestGroup; i < groups.end() * kForestGroup && batches; ++i) {
      if (trees_[i].root == 0) continue;
      if (stops.After(rows.size * kDeepTree)) return;
      AddTree(trees_[i], batches, keys.planes, totals);
    }

    for (int64_t row = batches * kWalks; row < rows.size; ++row) {
      Encode(rows.begin + row, keys.planes);
      for (int64_t group = groups.begin; group < groups.end(); ++group)
        AddGroup(trees_ + group * kForestGroup, keys.planes, totals + row * a_.targets);
    }
  }

 private:
  int64_t KeysPerRow() const { return a_.column_count + 1; }

  int64_t MeanTreeBytes() const {
    return a_.node_count * int64_t{sizeof(ForestNode)} / (a_.groups * kForestGroup + 1);
  }

  void Encode(int64_t row, uint32_t* __restrict keys) const {
    constexpr uint32_t kInfinity = 0x7f800000;
    const float* const values = a_.values + row * a_.features;
    const auto* const columns = static_cast<const ForestColumn*>(a_.columns);
    keys[0] = 0;
    for (int64_t i = 0; i < a_.column_count; ++i) {
      const auto [feature, nan_key] = columns[i];
      const auto bits = std::bit_cast<uint32_t>(values[feature]);
      keys[i + 1] =
          __builtin_unpredictable(bits << 1 > kInfinity << 1) ? nan_key : OrderedKey(bits);
    }
  }

  // Takes each walk to its leaf. The keys of successive walks are `kKeyStride` apart.
  template <int64_t kKeyStride>
  LIMBER_INLINE void Walk(Positions& at, const uint32_t* keys, int32_t depth) const {
    const auto column_bits = static_cast<uint32_t>(a_.column_bits);
    const auto step = [&]() __attribute__((always_inline)) {
      int32_t links = 0;
      LIMBER_UNROLL for (int64_t walk = 0; walk < kWalks; ++walk) {
        const ForestNode& node = nodes_[at[walk]];
        const uint32_t column = node.link & ((1U << column_bits) - 1);
        links |= node.link;
        at[walk] += (node.link >> column_bits) + (node.key < keys[walk * kKeyStride + column]);
      }
      return links != 0;
    };
    if (depth < kDeepTree) {
      for (; depth > 0; --depth) step();
    } else {
      while (step()) continue;
    }
  }

  double Leaf(uint32_t position) const { return std::bit_cast<float>(nodes_[position].key); }

  auto LeafPart(uint32_t position, int64_t first) const {
    return hn::PromoteTo(kTotals, hn::LoadU(kLeafFloats, a_.leaves + nodes_[position].key + first));
  }

  static void AddTo(double* totals, hn::Vec<decltype(kTotals)> terms) {
    hn::StoreU(hn::Add(hn::LoadU(kTotals, totals), terms), kTotals, totals);
  }

  // Of the next tree, with each batch, if that is of like size and the walks will touch most of it.
  static int64_t LinesToPrefetch(const ForestTree& tree, int64_t batches) {
    constexpr int64_t kFewLines = 32;
    const int64_t lines = tree.size / kNodesPerLine;
    return lines < kFewLines || lines > kFewLines * batches ? 0 : CeilDiv(lines, batches);
  }

  [[gnu::noinline]] void AddTree(const ForestTree tree, int64_t batches, const uint32_t* keys,
                                 double* __restrict totals) const {
    totals += tree.target;
    const int64_t lines = LinesToPrefetch(tree, batches);
    const ForestNode* next_tree = nodes_ + tree.root + tree.size;
    for (; batches > 0; --batches, keys += KeysPerRow()) {
      for (int64_t i = 0; i < lines; ++i, next_tree += kNodesPerLine) Prefetch(next_tree);
      Positions at;
      LIMBER_UNROLL for (uint32_t& position : at) position = tree.root;
      Walk<kPlane>(at, keys, tree.depth);
      if (a_.width == 1) {
        LIMBER_UNROLL for (const uint32_t leaf : at) {
          *totals += Leaf(leaf);
          totals += a_.targets;
        }
      } else {
        LIMBER_UNROLL for (const uint32_t leaf : at) {
          for (int64_t i = 0; i < a_.width; i += kLeafLanes) AddTo(totals + i, LeafPart(leaf, i));
          totals += a_.targets;
        }
      }
    }
  }

  LIMBER_INLINE void AddGroup(const ForestTree* group, const uint32_t* keys,
                              double* __restrict totals) const {
    Positions at;
    LIMBER_UNROLL for (int64_t walk = 0; walk < kWalks; ++walk) at[walk] = group[walk].root;
    const ForestTree& deepest = group[kWalks - 1];
    Walk<0>(at, keys, deepest.depth);
    totals += deepest.target;
    if (a_.width == 1) {
      double sum = Leaf(at[0]);
      LIMBER_UNROLL for (int64_t walk = 1; walk < kWalks; ++walk) sum += Leaf(at[walk]);
      *totals += sum;
      return;
    }
    for (int64_t i = 0; i < a_.width; i += kLeafLanes) {
      auto sums = LeafPart(at[0], i);
      LIMBER_UNROLL for (int64_t walk = 1; walk < kWalks; ++walk) {
        sums = hn::Add(sums, LeafPart(at[walk], i));
      }
      AddTo(totals + i, sums);
    }
  }

  const ForestArguments a_;
  const ForestNode* const nodes_;
  const ForestTree* const trees_;
};

}  // namespace

LIMBER_ENTRY(const abi::Launch* launch, const ForestArguments* arguments) {
  const ForestArguments& a = *arguments;
  if (a.rows == 0) return;
  const Forest forest(a);
  const int64_t threads = ThreadsFor(launch, static_cast<double>(a.rows) * forest.CyclesPerRow());
  const int64_t batches = CeilDiv(a.rows, kWalks);
  const int64_t fewest_blocks = CeilDiv(batches, forest.BatchesPerBlock());
  const Split blocks(batches,
                     std::min(batches, RoundUp(fewest_blocks, CeilDiv(threads, a.shares))));
  const Split shares(a.groups, a.shares);
  ForEachUnit<Keys>(launch, threads, a.shares * blocks.pieces(), [&](int64_t unit, Keys& keys) {
    const int64_t share = unit / blocks.pieces();
    const Range block = blocks[unit % blocks.pieces()];
    const int64_t first = block.begin * kWalks;
    forest.Sum(launch, {first, std::min(block.size * kWalks, a.rows - first)}, shares[share],
               a.totals + share * (a.rows + kSpareRows) * a.targets, keys);
  });
}

}  // namespace limber::cpu
