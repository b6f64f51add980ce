#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/cpu/routines.h"
#include "kernels/cpu/routines/tasks.h"

// Sharing a batch of products among threads.
namespace limber::cpu {

// The most in a unit.
inline constexpr int64_t kBlockPanels = 128;

struct ProductShape {
  int64_t batches;
  int64_t rows;
  int64_t columns;
  int64_t depth;  // in steps

  int64_t panels() const { return CeilDiv(columns, kPanelWidth); }
};

// How a product is cut into units.
struct Grid {
  Split rows;
  Split panels;

  int64_t units() const { return rows.pieces() * panels.pieces(); }

  // A unit's share of one of several products, for the widest of which the grid was chosen.
  Range PanelsOf(int64_t unit, int64_t columns) const {
    return Split(CeilDiv(columns, kPanelWidth), panels.pieces())[unit % panels.pieces()];
  }
};

// Of the products that share a left factor.
struct JoinedColumns {
  int64_t total = 0;
  int64_t widest = 0;
};

JoinedColumns JoinColumns(const auto& products) {
  JoinedColumns joined;
  for (const auto& product : products) {
    joined.total += RoundUp(product.columns, kPanelWidth);
    joined.widest = std::max(joined.widest, product.columns);
  }
  return joined;
}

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

}  // namespace limber::cpu
