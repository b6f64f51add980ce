#include "kernels/cpu/block_matmul.h"

#include <algorithm>
#include <cstdint>
#include <span>

#include "kernels/abi.h"
#include "kernels/cpu/routines/grid.h"
#include "kernels/cpu/routines/tasks.h"
#include "kernels/cpu/tiles/blocks.h"

// Rounded rows and narrow weights are so small that the depth is never cut. So each thread reads
// its share of the weights as one stream, from the first byte to the last.
namespace limber::cpu {
namespace {

using Inner = LIMBER_TILE;
using Blocks = RowBlocks<Inner::Left>;
using Product = BlockProductOf<Plain>;

class BlockMatMul {
 public:
  BlockMatMul(const abi::Launch* launch, const BlockMatMulArguments& arguments)
      : launch_(launch),
        a_(arguments),
        products_(&a_.product, a_.products),
        blocks_(CeilDiv(a_.depth, kBlockLength)) {}

  void Run() const {
    const JoinedColumns columns = JoinColumns(products_);
    if (a_.rows == 0 || columns.total == 0) return;
    // Fetching a weight takes about as long as using it for four rows.
    const double steps = static_cast<double>(a_.rows + 4) * static_cast<double>(columns.total) *
                         static_cast<double>((blocks_ + 1) * Blocks::kSteps);
    const int64_t threads = ThreadsFor(launch_, steps / kProductsPerCycle);
    const int64_t tiles = std::clamp<int64_t>(kCachedBlocks / (blocks_ + 1), 1, kMostTiles);
    const Grid grid = ChooseGrid({1, a_.rows, columns.widest, a_.depth}, threads, tiles * kTileRows,
                                 /*row_cost=*/24, /*column_cost=*/4);
    ForEachUnit<Scratch>(launch_, threads, grid.units(), [&](int64_t unit, Scratch& scratch) {
      const Range rows = grid.rows[unit / grid.panels.pieces()];
      const Split tiles = Split::AtMost(rows.size, kTileRows);
      for (const Product& product : products_) {
        if (&product == &a_.product || product.depth_scales != (&product - 1)->depth_scales)
          PrepareRows(rows.begin, tiles, product.depth_scales, scratch);
        const Range panels = grid.PanelsOf(unit, product.columns);
        for (int64_t panel = panels.begin; panel < panels.end(); panel += kStripPanels) {
          RunStrip({product, blocks_, panel, std::min(kStripPanels, panels.end() - panel)}, rows,
                   tiles, scratch);
        }
      }
    });
  }

 private:
  // A unit's rows share the second-level cache with two strips.
  static constexpr int64_t kCachedBlocks = (kLanes * 24 << 10) / sizeof(Blocks);
  static constexpr int64_t kMostTiles = 24;
  static constexpr int64_t kFinishedTiles = 4;

  // How many blocks a lone tile fetches ahead.
  static constexpr int64_t kLead = 3072 / (Inner::kBlockWords * sizeof(Word));

  struct Scratch {
    alignas(abi::kAlignment) float sums[kFinishedTiles * kTileRows * kStripWidth];
    Blocks rows[kMostBlockedDepth / kBlockLength];  // [tiles, blocks]
  };
  static_assert(kCachedBlocks <= kMostBlockedDepth / kBlockLength);

  void PrepareRows(int64_t first_row, const Split& tiles, const float* factors,
                   Scratch& scratch) const {
    const float* row = a_.a.locate(launch_, 0) + first_row * a_.a.row_stride;
    const int64_t whole = a_.depth / kBlockLength;
    for (int64_t t = 0; t < tiles.pieces(); ++t) {
      Blocks* const blocks = scratch.rows + t * blocks_;
      for (int64_t r = 0; r < tiles[t].size; ++r, row += a_.a.row_stride) {
        const auto set = [&](int64_t b, int64_t count) __attribute__((always_inline)) {
          const int64_t k = b * kBlockLength;
          blocks[b].Set(r, row + k, factors == nullptr ? nullptr : factors + k, count);
        };
        for (int64_t b = 0; b < whole; ++b) set(b, kBlockLength);
        if (whole < blocks_) set(whole, a_.depth % kBlockLength);
      }
    }
  }

  // While the tiles take turns at a strip, each fetches its share of what follows the first tile's.
  UpcomingBlocks UpcomingFor(const BlockPanels& strip, int64_t tile, int64_t tiles) const {
    const int64_t share = strip.count * blocks_ / tiles;
    const int64_t first = (strip.first + strip.count) * blocks_ + (tile - 1) * share + kLead;
    const auto stream = [&](const void* all, int64_t block_bytes, int64_t fetches) {
      const int64_t step = CeilDiv(block_bytes / fetches, tiles);
      return Upcoming{static_cast<const char*>(all) + first * block_bytes, step * fetches * blocks_,
                      step};
    };
    const Product& product = strip.product;
    const int64_t scale_bytes = product.scale_format == ScaleFormat::kFloat32 ? 4 : 2;
    return {stream(product.values, Inner::kBlockWords * sizeof(Word), Inner::kLayout.words()),
            stream(product.scales, kPanelWidth * scale_bytes, 1),
            stream(product.zero_points, kPanelWidth, 1)};
  }

  void RunStrip(const BlockPanels& strip, Range rows, const Split& tiles, Scratch& scratch) const {
    const int64_t column = strip.first * kPanelWidth;
    const int64_t width = std::min(strip.count * kPanelWidth, strip.product.columns - column);
    int64_t finished = 0;
    for (int64_t t = 0; t < tiles.pieces(); ++t) {
      const Range own = tiles[t];
      Multiply<Inner>({own.size, scratch.rows + t * blocks_}, strip,
                      UpcomingFor(strip, t, tiles.pieces()),
                      {scratch.sums + (own.begin - finished) * kStripWidth, kStripWidth, false});
      if (own.end() < rows.size && (t + 1) % kFinishedTiles != 0) continue;
      const Tile tile = {scratch.sums,         kStripWidth, 0,    rows.begin + finished,
                         own.end() - finished, column,      width};
      strip.product.epilogue(launch_, &tile);
      finished = own.end();
    }
  }

  const abi::Launch* launch_;
  const BlockMatMulArguments& a_;
  std::span<const Product> products_;
  int64_t blocks_;
};

}  // namespace

LIMBER_ENTRY(const abi::Launch* launch, const BlockMatMulArguments* arguments) {
  BlockMatMul(launch, *arguments).Run();
}

}  // namespace limber::cpu
