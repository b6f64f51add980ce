#pragma once

#include <cstdint>

#include "kernels/abi.h"

// The arguments of the tuned routines. A generated kernel fills one of these blocks and calls the
// routine's image, `void(const abi::Launch*, const Arguments*)`, at its first byte. Both travel in
// the same file, so these layouts may change freely. Every field is 8 bytes wide. Any size may be
// 0. A routine that is told to stop returns with its results unfinished.
namespace limber::cpu {

// A block of a matrix that a routine has just computed: its element (row + r, column + c) is
// data[r * row_stride + c].
struct Tile {
  float* data;
  int64_t row_stride;
  int64_t batch;
  int64_t row;
  int64_t rows;
  int64_t column;
  int64_t columns;
};

// Generated code that a routine calls once for each tile, from any thread.
using TileHook = void (*)(const abi::Launch* launch, const Tile* tile);

// A batch of matrices with adjacent columns. Generated code finds each one, so broadcasts, grouped
// heads and transposed batch axes need no copy.
struct Matrices {
  float* (*locate)(const abi::Launch* launch, int64_t batch);
  int64_t row_stride;
};

// A packed [depth, columns] matrix is [ceil(columns / kPanelWidth)][depth][kPanelWidth], padded
// with zeros and aligned to abi::kAlignment.
inline constexpr int64_t kPanelWidth = 16;

// epilogue(a x b), which stores the result.
struct MatMulArguments {
  int64_t batches;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Matrices a;
  Matrices packed_b;  // `row_stride` is unused
  TileHook epilogue;
};

// The softmax of a row is NaN if all its scores are minus infinity, which is to say masked, or if
// one is NaN or plus infinity. This says which such rows have weights of 0 instead.
enum class ZeroedRows : int64_t { kNone, kMasked, kAll };

// out = softmax(score(scale * query x transpose(key))) x value, where a batch is one head of one
// sequence.
struct AttentionArguments {
  int64_t batches;
  int64_t queries;
  int64_t keys;
  int64_t key_depth;
  int64_t value_depth;
  ZeroedRows zeroed_rows;
  const float* scale;  // a scalar of at most 1 in magnitude, applied before the product
  Matrices query;
  Matrices key;
  Matrices value;
  Matrices out;
  TileHook score;  // rewrites a tile of [queries, keys] in place
};

// For each row, the positions of its `count` least keys, in ascending order. Ties keep their order.
struct SortArguments {
  int64_t rows;
  int64_t length;
  int64_t count;
  const int64_t* keys;  // [rows, length]
  int64_t* positions;   // [rows, count]
  int64_t* workspace;   // [rows, length, 2]
};

// Greedy non-maximum suppression over boxes that are in order of falling score. A box is kept if it
// is among the first `candidates`, fewer than `limit` are kept before it, and none of those
// overlaps it by more than `threshold`: intersection / (area + area - intersection) > threshold.
struct SuppressArguments {
  int64_t problems;
  int64_t boxes;
  int64_t limit;
  const float* corners;       // [problems, 4, boxes]: low y, low x, high y, high x
  const int64_t* candidates;  // [problems]
  const float* threshold;     // a scalar
  bool* kept;                 // [problems, boxes]
};

}  // namespace limber::cpu
