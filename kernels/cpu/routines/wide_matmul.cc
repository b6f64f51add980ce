#include <algorithm>
#include <cstdint>

#include "kernels/cpu/routines.h"
#include "kernels/cpu/routines/grid.h"
#include "kernels/cpu/tiles/register_tile.h"

namespace limber::cpu {
namespace {

// A strip is as wide as the registers allow. Several are packed at once, so that memory is read in
// runs.
constexpr int kMostVectors = kLanes / 4;
constexpr int64_t kDoubles = kLanes / 2;
constexpr int64_t kColumns = kMostVectors * kDoubles;
constexpr int64_t kDepth = 256;
constexpr int64_t kPackedColumns = 64;
constexpr int64_t kRows = 28 * kTileRows;

// An odd number of lines, so that the strips spread over the cache's sets.
constexpr int64_t kStripStride = kDepth * kColumns + 8;

struct Scratch {
  alignas(abi::kAlignment) double strips[kPackedColumns / kColumns * kStripStride];
};

template <typename Element>
struct Matrix {
  Element* first;
  int64_t row_stride;

  Matrix From(int64_t row, int64_t column) const {
    return {first + row * row_stride + column, row_stride};
  }
};

LIMBER_INLINE Vector LoadDoubles(const double* from, int64_t count = kDoubles) {
  return LoadFirst(reinterpret_cast<const float*>(from), 2 * count);
}

LIMBER_INLINE void StoreDoubles(Vector v, double* to, int64_t count = kDoubles) {
  StoreFirst(v, reinterpret_cast<float*>(to), 2 * count);
}

LIMBER_INLINE Vector SplatDouble(double x) {
  return FromParts([&](int) { return FromBits(hn::Set(hn::ScalableTag<double>(), x)); });
}

LIMBER_INLINE Vector MulAddDoubles(Vector a, Vector b, Vector c) {
  return Map(
      [](Register x, Register y, Register z) {
        return FromBits(hn::MulAdd(BitsAs<double>(x), BitsAs<double>(y), BitsAs<double>(z)));
      },
      a, b, c);
}

void Pack(Matrix<const double> b, int64_t depth, int64_t columns, double* strips) {
  constexpr int64_t kRowsAhead = 8;
  for (int64_t k = 0; k < depth; ++k) {
    double* to = strips + k * kColumns;
    for (int64_t first = 0; first < columns; first += kColumns, to += kStripStride) {
      LIMBER_UNROLL for (int64_t c = 0; c < kColumns; c += kDoubles) {
        Prefetch(b.From(k + kRowsAhead, first + c).first);
        StoreDoubles(LoadDoubles(b.From(k, first + c).first, columns - first - c), to + c);
      }
    }
  }
}

// Where there are fewer rows than a tile's, the last stands in for the rest.
template <int kVectors = kMostVectors>
__attribute__((noinline)) void MultiplyTile(Matrix<const double> a, const double* strip,
                                            ProductShape shape, bool adds, Matrix<double> out) {
  if constexpr (kVectors > 1) {
    if (shape.columns <= (kVectors - 1) * kDoubles)
      return MultiplyTile<kVectors - 1>(a, strip, shape, adds, out);
  }
  const double* rows[kTileRows];
  Vector sums[kTileRows][kVectors];
  LIMBER_UNROLL for (int r = 0; r < kTileRows; ++r) {
    rows[r] = a.From(std::min<int64_t>(r, shape.rows - 1), 0).first;
    Prefetch(out.From(r, kVectors * kDoubles - 1).first);
    LIMBER_UNROLL for (Vector& sum : sums[r]) sum = Zeros();
  }
#pragma clang loop unroll(disable)
  for (int64_t k = 0; k < shape.depth; ++k, strip += kColumns) {
    ForEachProduct<kTileRows, kVectors>(
        [&](int r) { return SplatDouble(rows[r][k]); },
        [&](int v) { return LoadDoubles(strip + v * kDoubles); },
        [&](int r, int v, Vector x, Vector y) { sums[r][v] = MulAddDoubles(x, y, sums[r][v]); });
  }
  LIMBER_UNROLL for (int r = 0; r < kTileRows; ++r) {
    LIMBER_UNROLL for (int v = 0; v < kVectors; ++v) {
      if (r >= shape.rows) continue;
      double* const to = out.From(r, v * kDoubles).first;
      const int64_t count = shape.columns - v * kDoubles;
      StoreDoubles(adds ? AddAs<double>(sums[r][v], LoadDoubles(to, count)) : sums[r][v], to,
                   count);
    }
  }
}

void MultiplyBlock(const abi::Launch* launch, Matrix<const double> a, Matrix<const double> b,
                   const ProductShape& shape, Matrix<double> out, Scratch& scratch) {
  const Split depths = Split::AtMost(shape.depth, kDepth);
  for (int64_t block = 0; block < depths.pieces(); ++block) {
    if (block > 0 && ShouldStop(launch)) return;
    const Range depth = depths[block];
    for (int64_t column = 0; column < shape.columns; column += kColumns) {
      const int64_t columns = shape.columns - column;
      const int64_t strip = column % kPackedColumns / kColumns;
      if (strip == 0)
        Pack(b.From(depth.begin, column), depth.size, std::min(columns, kPackedColumns),
             scratch.strips);
      for (int64_t row = 0; row < shape.rows; row += kTileRows) {
        MultiplyTile(a.From(row, depth.begin), scratch.strips + strip * kStripStride,
                     {1, shape.rows - row, columns, depth.size}, block > 0, out.From(row, column));
      }
    }
  }
}

}  // namespace

LIMBER_ENTRY(const abi::Launch* launch, const WideMatMulArguments* arguments) {
  const WideMatMulArguments& call = *arguments;
  const ProductShape shape = {call.batches, call.rows, call.columns, call.depth};
  if (shape.batches == 0 || shape.rows == 0 || shape.columns == 0) return;
  const double products = static_cast<double>(shape.batches * (shape.rows + kTileRows)) *
                          static_cast<double>(shape.columns) * static_cast<double>(shape.depth + 8);
  const int64_t threads = ThreadsFor(launch, 2 * products / kProductsPerCycle);
  const Grid grid = ChooseGrid(shape, threads, kRows, /*row_cost=*/12, /*column_cost=*/8);
  ForEachUnit<Scratch>(
      launch, threads, shape.batches * grid.units(), [&](int64_t unit, Scratch& scratch) {
        const int64_t batch = unit / grid.units();
        const Range rows = grid.rows[unit / grid.panels.pieces() % grid.rows.pieces()];
        const Range panels = grid.PanelsOf(unit, shape.columns);
        const Range columns =
            Overlap({panels.begin * kPanelWidth, panels.size * kPanelWidth}, {0, shape.columns});
        const auto located = [&](const Matrices& matrices) {
          return Matrix<const double>{reinterpret_cast<double*>(matrices.locate(launch, batch)),
                                      matrices.row_stride};
        };
        const Matrix<double> out = {call.out, shape.columns};
        MultiplyBlock(launch, located(call.a).From(rows.begin, 0),
                      located(call.b).From(0, columns.begin),
                      {1, rows.size, columns.size, shape.depth},
                      out.From(batch * shape.rows + rows.begin, columns.begin), scratch);
      });
}

}  // namespace limber::cpu
