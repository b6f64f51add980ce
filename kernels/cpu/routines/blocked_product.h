#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <type_traits>

#include "kernels/abi.h"
#include "kernels/cpu/routines.h"
#include "kernels/cpu/routines/balanced_block.h"
#include "kernels/cpu/routines/grid.h"
#include "kernels/cpu/routines/prefetcher.h"
#include "kernels/cpu/routines/tasks.h"
#include "kernels/cpu/tiles/floats.h"

// A batch of products with packed weights, cut up for the caches and the threads. Matmul and direct
// convolution differ only in where the rows of the left operand lie.
namespace limber::cpu {

// A block of the left operand and two strips of weights share the second-level cache, which is at
// least 512 KB with AVX2 and 1 MB with AVX-512.
inline constexpr int64_t kBlockRows = kLanes == 16 ? 192 : 144;

// Rows of the left operand, spread evenly over tiles, in one block of depth.
struct LeftBlock {
  // Copies are this far apart, an odd number of lines, so that they spread over the cache's sets.
  static constexpr int64_t kCopyStride = kBlockDepth + kPanelWidth;

  LeftRows tiles[kBlockRows / kTileRows];
  int64_t run_offsets[kBlockDepth];
  alignas(abi::kAlignment) Word copies[kBlockRows * kCopyStride];
};

// What one thread does at a time.
struct ProductUnit {
  int64_t batch;
  Range rows;
  Split tiles;  // of `rows`
  Range panels;
  const ZeroPoints& zero_points;
};

// `Inner` is the tile's type. `Operands` provides
//   depth_blocks() and DepthBlock(i), ranges of at most kBlockDepth that depend on the depth alone;
//   FindRows(unit, i, block), which fills the LeftBlock for block i of the depth;
//   Place(tile), which says where the epilogue sees a tile of the result.
template <typename Inner, typename Operands>
class BlockedProduct {
 public:
  // The products share the left factor, and differ from `shape` in their columns.
  static void Run(const abi::Launch* launch, const ProductShape& shape, const Operands& operands,
                  std::span<const PackedProduct> products, const Range* band) {
    const Range rows = band != nullptr ? *band : Range{0, shape.rows};
    const JoinedColumns columns = JoinColumns(products);
    if (shape.batches == 0 || rows.size == 0 || columns.total == 0) return;
    // Loading a weight takes about as long as using it for three rows.
    const double steps = static_cast<double>(shape.batches * (rows.size + 3)) *
                         static_cast<double>(columns.total) * static_cast<double>(shape.depth + 8);
    const int64_t threads = ThreadsFor(launch, steps / kProductsPerCycle);
    const Grid grid = ChooseGrid({shape.batches, rows.size, columns.widest, shape.depth}, threads,
                                 kBlockRows, /*row_cost=*/24, /*column_cost=*/16);
    ForEachUnit<Scratch>(launch, threads, shape.batches * grid.units(),
                         [&](int64_t unit, Scratch& scratch) {
                           for (const PackedProduct& product : products)
                             BlockedProduct(launch, shape, operands, grid, product)
                                 .RunUnit(unit, rows.begin, scratch);
                         });
  }

 private:
  using Right = Inner::Right;
  static constexpr bool kSumsFloats = Inner::kDepthStep == 1;

  // From this many tiles up, narrow weights are widened once for all of them.
  static constexpr bool kWidens = sizeof(Right) < sizeof(Word);
  static constexpr int64_t kTilesThatPayForWidening = 12;
  static constexpr int64_t kWidenedStride = (kBlockDepth + 1) * kPanelWidth;

  // CrossedTile needs 32 registers. Integer weights are never balanced.
  static constexpr bool kMayCross =
      kSumsFloats && !std::is_integral_v<Right> && kLanes == kPanelWidth;

  // Rows are finished this many at a time: enough to pay for the call, and still in the first
  // cache.
  static constexpr int64_t kFinishedRows = 4 * kTileRows;

  static constexpr int64_t kFirstCacheWords = 6144;

  // Sums of floats take in this many blocks of depth, and then move to the totals, so that they do
  // not drift.
  static constexpr int64_t kStepsPerSum = 32;

  static constexpr int64_t kBlockSums = kBlockRows * kBlockPanels * kPanelWidth;

  struct Scratch {
    LeftBlock left;
    Inner::Rows rows[kBlockRows / kTileRows];
    alignas(abi::kAlignment) Word sums[kBlockSums];
    alignas(abi::kAlignment) float totals[kSumsFloats ? kBlockSums : 1];
    union {
      alignas(abi::kAlignment) float widened[kWidens ? kStripPanels * kWidenedStride : 1];
      BalancedBlock<kMayCross ? kBlockRows : 1> balanced;
    };
  };

  BlockedProduct(const abi::Launch* launch, const ProductShape& shape, const Operands& operands,
                 const Grid& grid, const PackedProduct& product)
      : launch_(launch),
        shape_{shape.batches, shape.rows, product.columns, shape.depth},
        operands_(operands),
        grid_(grid),
        product_(product),
        crosses_(kMayCross && ShouldCross()) {}

  // It depends on neither the unit nor the band, so that threads do not change the results.
  bool ShouldCross() const {
    const bool* const is_safe = product_.balance.is_safe;
    return is_safe != nullptr && launch_->runtime->has_separate_adders &&
           BalancingPays(shape_.rows, shape_.columns, operands_.DepthBlock(0).size) && *is_safe;
  }

  void Finish(const Tile& tile) const {
    const Tile placed = operands_.Place(tile);
    product_.epilogue(launch_, &placed);
  }

  RightPanels<Right> PanelsAt(int64_t batch, Range panels, int64_t step) const {
    const int64_t panel = batch * shape_.panels() + panels.begin;
    return {static_cast<const Right*>(product_.packed_b) +
                (panel * shape_.depth + operands_.DepthBlock(step).begin) * kPanelWidth,
            shape_.depth * kPanelWidth, panels.size,
            TakesBytes<Inner> && step == 0 ? product_.zero_points.column_sums + panel * kPanelWidth
                                           : nullptr};
  }

  void PrepareRows(const ProductUnit& unit, int64_t step, Scratch& scratch) const {
    operands_.FindRows(unit, step, scratch.left);
    if constexpr (kMayCross) {
      if (crosses_) {
        scratch.balanced.Start(product_.balance, operands_.DepthBlock(step));
        for (int64_t t = 0; t < unit.tiles.pieces(); ++t)
          scratch.balanced.AddRows(scratch.left.tiles[t]);
        return;
      }
    }
    for (int64_t t = 0; t < unit.tiles.pieces(); ++t)
      Inner::Prepare(scratch.left.tiles[t], unit.panels.size, scratch.rows[t]);
  }

  // Before `step`, moves the sums to the totals, or before the last one back again. This is Kahan's
  // summation: what a total cannot hold stays in the sum.
  __attribute__((noinline)) static void Settle(const ProductUnit& unit, int64_t step, bool is_last,
                                               Scratch& scratch) {
    const int64_t count = RoundUp(unit.panels.size, kStripPanels) * kPanelWidth * unit.rows.size;
    if (step == kStepsPerSum) FillFloats(0, count, scratch.totals);
    for (int64_t i = 0; i < count; i += kLanes) {
      const Vector sum = Load(scratch.sums + i);
      const Vector before = Load(scratch.totals + i);
      const Vector after = before + sum;
      Store(after, scratch.totals + i);
      Store(is_last ? after : FiniteOr(sum - (after - before), Zeros()), scratch.sums + i);
    }
  }

  void RunUnit(int64_t index, int64_t first_row, Scratch& scratch) const {
    const int64_t block = index / grid_.panels.pieces() % grid_.rows.pieces();
    const Range rows = {first_row + grid_.rows[block].begin, grid_.rows[block].size};
    const ProductUnit unit = {index / grid_.units(), rows, Split::AtMost(rows.size, kTileRows),
                              grid_.PanelsOf(index, shape_.columns), product_.zero_points};
    if (unit.panels.size == 0) return;
    const auto strip_at = [&](int64_t panel, int64_t step) {
      return PanelsAt(unit.batch, {panel, 1}, step).first;
    };
    const int64_t last = operands_.depth_blocks() - 1;
    if (last == 0 && !crosses_ && shape_.depth * unit.panels.size * kPanelWidth <= kFirstCacheWords)
      return RunRows(unit, scratch);
    for (int64_t step = 0; step <= last; ++step) {
      if (step > 0 && ShouldStop(launch_)) return;
      if (kSumsFloats && step >= kStepsPerSum && (step % kStepsPerSum == 0 || step == last))
        Settle(unit, step, step == last, scratch);
      PrepareRows(unit, step, scratch);
      for (int64_t panel = unit.panels.begin; panel < unit.panels.end(); panel += kStripPanels) {
        const Right* next = nullptr;
        if (panel + kStripPanels < unit.panels.end()) {
          next = strip_at(panel + kStripPanels, step);
        } else if (step < last) {
          next = strip_at(unit.panels.begin, step + 1);
        } else if (block + 1 < grid_.rows.pieces() && grid_.panels.pieces() == 1) {
          next = strip_at(0, 0);
        }
        RunStrip(unit, step, panel, next, scratch);
      }
    }
  }

  // With so few weights, storing the result sets the pace, and whole rows are stored in order.
  void RunRows(const ProductUnit& unit, Scratch& scratch) const {
    PrepareRows(unit, 0, scratch);
    const RightPanels<Right> right = PanelsAt(unit.batch, unit.panels, 0);
    const int64_t column = unit.panels.begin * kPanelWidth;
    const int64_t width = unit.panels.size * kPanelWidth;
    int64_t finished = 0;
    for (int64_t t = 0; t < unit.tiles.pieces(); ++t) {
      const Range rows = unit.tiles[t];
      Multiply<Inner>(scratch.rows[t], right, NothingUpcoming(),
                      {scratch.sums + (rows.begin - finished) * width, width, false});
      if (rows.end() == unit.rows.size ||
          (rows.end() - finished) * width >= kFinishedRows * kStripWidth) {
        Finish({scratch.sums, width, unit.batch, unit.rows.begin + finished, rows.end() - finished,
                column, std::min(width, shape_.columns - column)});
        finished = rows.end();
      }
    }
  }

  // Multiplies the block of rows by one strip, while the `next` one, if any, comes from memory.
  void RunStrip(const ProductUnit& unit, int64_t step, int64_t panel, const Right* next,
                Scratch& scratch) const {
    const RightPanels<Right> right =
        PanelsAt(unit.batch, {panel, std::min(kStripPanels, unit.panels.end() - panel)}, step);
    const int64_t depth = operands_.DepthBlock(step).size;
    const Range panels = {panel, right.count};
    if constexpr (kMayCross) {
      if (crosses_) {
        scratch.balanced.template MultiplyBy<Inner>(right, panel * kPanelWidth, next);
        return SweepStrip(unit, step, panels, scratch, [&](int64_t t, const Sums& out) {
          scratch.balanced.HandOver(unit.tiles[t], out);
        });
      }
    }
    const Prefetcher prefetcher(right, depth, next, unit.tiles.pieces());
    if constexpr (kWidens) {
      if (unit.tiles.pieces() >= kTilesThatPayForWidening) {
        const RightPanels<float> widened = Widen(right, depth, scratch);
        return SweepStrip(unit, step, panels, scratch, [&](int64_t t, const Sums& out) {
          Multiply<FloatTile<float>>(scratch.rows[t], widened, prefetcher.ForTile(t), out);
        });
      }
    }
    SweepStrip(unit, step, panels, scratch, [&](int64_t t, const Sums& out) {
      Multiply<Inner>(scratch.rows[t], right, prefetcher.ForTile(t), out);
    });
  }

  static RightPanels<float> Widen(const RightPanels<Right>& right, int64_t depth,
                                  Scratch& scratch) {
    for (int64_t p = 0; p < right.count; ++p) {
      const Right* const from = right.first + p * right.stride;
      float* const to = scratch.widened + p * kWidenedStride;
      for (int64_t i = 0; i < depth * kPanelWidth; i += kLanes) Store(Load(from + i), to + i);
    }
    return {scratch.widened, kWidenedStride, right.count};
  }

  // Calls `multiply(t, sums)` for each of the tiles, and hands on the sums of the last step.
  void SweepStrip(const ProductUnit& unit, int64_t step, Range panels, Scratch& scratch,
                  auto multiply) const {
    const Split& tiles = unit.tiles;
    const bool one_step = operands_.depth_blocks() == 1;
    const bool last_step = step == operands_.depth_blocks() - 1;
    Word* const kept =
        scratch.sums + (panels.begin - unit.panels.begin) * kPanelWidth * unit.rows.size;
    const int64_t column = panels.begin * kPanelWidth;
    int64_t finished = 0;
    for (int64_t t = 0; t < tiles.pieces(); ++t) {
      const Range rows = tiles[t];
      Word* const unfinished = one_step ? scratch.sums : kept + finished * kStripWidth;
      multiply(t, {unfinished + (rows.begin - finished) * kStripWidth, kStripWidth, step > 0});
      if (last_step &&
          (t + 1 == tiles.pieces() || rows.end() - finished + kTileRows > kFinishedRows)) {
        Finish({unfinished, kStripWidth, unit.batch, unit.rows.begin + finished,
                rows.end() - finished, column,
                std::min(panels.size * kPanelWidth, shape_.columns - column)});
        finished = rows.end();
      }
    }
  }

  const abi::Launch* launch_;
  ProductShape shape_;
  const Operands& operands_;
  const Grid& grid_;
  const PackedProduct& product_;
  bool crosses_;
};

}  // namespace limber::cpu
