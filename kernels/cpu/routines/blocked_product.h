#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/abi.h"
#include "kernels/cpu/routines.h"
#include "kernels/cpu/routines/tasks.h"
#include "kernels/cpu/routines/tile_product.h"

// A batch of products with packed weights, cut up for the caches and the threads. Matmul and direct
// convolution differ only in where the rows of the left operand lie.
namespace limber::cpu {

// A block of the left operand and two strips of weights share the second-level cache, which is at
// least 512 KB with AVX2 and 1 MB with AVX-512.
inline constexpr int64_t kBlockRows = kLanes == 16 ? 192 : 144;
inline constexpr int64_t kBlockDepth = 512;
inline constexpr int64_t kBlockPanels = 128;

struct ProductShape {
  int64_t batches;
  int64_t rows;
  int64_t columns;
  int64_t depth;

  int64_t panels() const { return CeilDiv(columns, kPanelWidth); }
};

// Rows of the left operand, spread evenly over tiles, in one block of depth.
struct LeftBlock {
  // Copies are this far apart, an odd number of lines, so that they spread over the cache's sets.
  static constexpr int64_t kCopyStride = kBlockDepth + kPanelWidth;

  LeftRows tiles[kBlockRows / kTileRows];
  int64_t run_offsets[kBlockDepth];
  alignas(abi::kAlignment) float copies[kBlockRows * kCopyStride];
};

// What one thread does at a time.
struct ProductUnit {
  int64_t batch;
  Range rows;
  Split tiles;  // of `rows`
  Range panels;
};

// How a product is cut into units.
struct Grid {
  Split rows;
  Split panels;

  int64_t units() const { return rows.pieces() * panels.pieces(); }
};

// The grid that leaves the busiest thread least to do. Every unit fetches its own rows and its own
// weights, which cost as much as `row_cost` more columns and `column_cost` more rows.
inline Grid ChooseGrid(const ProductShape& shape, int64_t threads, int64_t most_rows,
                       int64_t row_cost, int64_t column_cost) {
  const int64_t panels = shape.panels();
  const Grid fewest = {Split::AtMost(shape.rows, most_rows), Split::AtMost(panels, kBlockPanels)};
  if (threads == 1 || shape.batches * fewest.units() >= 16 * threads) return fewest;
  Grid best = fewest;
  int64_t least = INT64_MAX;
  const int64_t most_blocks = std::min(shape.rows, fewest.rows.pieces() + threads - 1);
  for (int64_t blocks = fewest.rows.pieces(); blocks <= most_blocks; ++blocks) {
    const int64_t across = shape.batches * blocks;
    // Cut the columns just enough to fill the threads' last round, or once for each thread.
    const int64_t fewest_rounds = CeilDiv(across * fewest.panels.pieces(), threads);
    for (const int64_t rounds : {fewest_rounds, across}) {
      const int64_t cuts =
          std::min(std::max(rounds * threads / across, fewest.panels.pieces()), panels);
      const Grid grid = {{shape.rows, blocks}, {panels, cuts}};
      const int64_t cost = CeilDiv(across * cuts, threads) * (grid.rows[0].size + column_cost) *
                           (grid.panels[0].size * kPanelWidth + row_cost);
      if (cost < least) {
        least = cost;
        best = grid;
      }
    }
  }
  return best;
}

// `Operands` provides
//   depth_blocks() and DepthBlock(i), ranges of at most kBlockDepth that depend on the depth alone;
//   Weights(batch), the packed right operand;
//   FindRows(unit, i, block), which fills the LeftBlock for block i of the depth;
//   Finish(tile), which takes a tile of the result.
template <typename Operands>
class BlockedProduct {
 public:
  static void Run(const abi::Launch* launch, const ProductShape& shape, const Operands& operands) {
    if (shape.batches == 0 || shape.rows == 0 || shape.columns == 0) return;
    // Loading a weight takes about as long as using it for three rows.
    const double products = static_cast<double>(shape.batches * (shape.rows + 3)) *
                            static_cast<double>(shape.panels() * kPanelWidth) *
                            static_cast<double>(shape.depth + 8);
    const int64_t threads = ThreadsFor(launch, products / kProductsPerCycle);
    const Grid grid = ChooseGrid(shape, threads, kBlockRows, /*row_cost=*/24, /*column_cost=*/16);
    const BlockedProduct product(launch, shape, operands, grid);
    ForEachUnit<Scratch>(launch, threads, shape.batches * grid.units(),
                         [&](int64_t unit, Scratch& scratch) { product.RunUnit(unit, scratch); });
  }

 private:
  // Rows are finished this many at a time: enough to pay for the call, and still in the first
  // cache.
  static constexpr int64_t kFinishedRows = 4 * kTileRows;

  static constexpr int64_t kFirstCacheFloats = 6144;

  // The sums take in this many blocks of depth, and then move to the totals, so that they do not
  // drift.
  static constexpr int64_t kStepsPerSum = 32;

  struct Scratch {
    LeftBlock left;
    alignas(abi::kAlignment) float sums[kBlockRows * kBlockPanels * kPanelWidth];
    alignas(abi::kAlignment) float totals[kBlockRows * kBlockPanels * kPanelWidth];
  };

  BlockedProduct(const abi::Launch* launch, const ProductShape& shape, const Operands& operands,
                 const Grid& grid)
      : launch_(launch), shape_(shape), operands_(operands), grid_(grid) {}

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

  void RunUnit(int64_t index, Scratch& scratch) const {
    const int64_t cut = index % grid_.panels.pieces();
    const int64_t block = index / grid_.panels.pieces() % grid_.rows.pieces();
    const Range rows = grid_.rows[block];
    const ProductUnit unit = {index / grid_.units(), rows, Split::AtMost(rows.size, kTileRows),
                              grid_.panels[cut]};
    const float* const weights = operands_.Weights(unit.batch);
    const auto strip_at = [&](int64_t panel, int64_t depth_block) {
      return weights +
             (panel * shape_.depth + operands_.DepthBlock(depth_block).begin) * kPanelWidth;
    };
    const int64_t last = operands_.depth_blocks() - 1;
    if (last == 0 && shape_.depth * unit.panels.size * kPanelWidth <= kFirstCacheFloats) {
      return RunRows(unit, strip_at(unit.panels.begin, 0), scratch);
    }
    for (int64_t step = 0; step <= last; ++step) {
      if (step > 0 && ShouldStop(launch_)) return;
      if (step >= kStepsPerSum && (step % kStepsPerSum == 0 || step == last))
        Settle(unit, step, step == last, scratch);
      operands_.FindRows(unit, step, scratch.left);
      for (int64_t panel = unit.panels.begin; panel < unit.panels.end(); panel += kStripPanels) {
        const float* next = nullptr;
        if (panel + kStripPanels < unit.panels.end()) {
          next = strip_at(panel + kStripPanels, step);
        } else if (step < last) {
          next = strip_at(unit.panels.begin, step + 1);
        } else if (block + 1 < grid_.rows.pieces() && grid_.panels.pieces() == 1) {
          next = strip_at(0, 0);
        }
        RunStrip(unit, step, panel, strip_at(panel, step), next, scratch);
      }
    }
  }

  // With so few weights, storing the result sets the pace, and whole rows are stored in order.
  void RunRows(const ProductUnit& unit, const float* weights, Scratch& scratch) const {
    operands_.FindRows(unit, 0, scratch.left);
    const int64_t column = unit.panels.begin * kPanelWidth;
    const int64_t width = unit.panels.size * kPanelWidth;
    int64_t finished = 0;
    for (int64_t t = 0; t < unit.tiles.pieces(); ++t) {
      const Range rows = unit.tiles[t];
      Multiply(scratch.left.tiles[t], {weights, shape_.depth * kPanelWidth, unit.panels.size},
               NothingUpcoming(), {scratch.sums + (rows.begin - finished) * width, width, false});
      if (rows.end() == unit.rows.size ||
          (rows.end() - finished) * width >= kFinishedRows * kStripWidth) {
        operands_.Finish({scratch.sums, width, unit.batch, unit.rows.begin + finished,
                          rows.end() - finished, column, std::min(width, shape_.columns - column)});
        finished = rows.end();
      }
    }
  }

  // Multiplies the block of rows by one strip, while the `next` one, if any, comes from memory.
  void RunStrip(const ProductUnit& unit, int64_t step, int64_t panel, const float* strip,
                const float* next, Scratch& scratch) const {
    const RightPanels right = {strip, shape_.depth * kPanelWidth,
                               std::min(kStripPanels, unit.panels.end() - panel)};
    const int64_t tiles = unit.tiles.pieces();
    const Prefetcher prefetcher(right, operands_.DepthBlock(step).size, next, tiles);
    const bool one_step = operands_.depth_blocks() == 1;
    const bool last_step = step == operands_.depth_blocks() - 1;
    float* const kept = scratch.sums + (panel - unit.panels.begin) * kPanelWidth * unit.rows.size;
    const int64_t column = panel * kPanelWidth;
    int64_t finished = 0;
    for (int64_t t = 0; t < tiles; ++t) {
      const Range rows = unit.tiles[t];
      float* const unfinished = one_step ? scratch.sums : kept + finished * kStripWidth;
      Multiply(scratch.left.tiles[t], right, prefetcher.ForTile(t),
               {unfinished + (rows.begin - finished) * kStripWidth, kStripWidth, step > 0});
      if (last_step && (t + 1 == tiles || rows.end() - finished + kTileRows > kFinishedRows)) {
        operands_.Finish({unfinished, kStripWidth, unit.batch, unit.rows.begin + finished,
                          rows.end() - finished, column,
                          std::min(right.count * kPanelWidth, shape_.columns - column)});
        finished = rows.end();
      }
    }
  }

  const abi::Launch* launch_;
  const ProductShape& shape_;
  const Operands& operands_;
  Grid grid_;
};

}  // namespace limber::cpu
