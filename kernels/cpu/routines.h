#pragma once

#include <cstdint>

#include "kernels/abi.h"
#include "kernels/operands.h"

// The arguments of the tuned routines. A generated kernel fills one of these blocks and calls the
// routine's image, `void(const abi::Launch*, const Arguments*, const Range* band)`, at its first
// byte. Both travel in the same file, so these layouts may change freely. Every field is 8 bytes
// wide. Any size may be 0. A routine that is told to stop returns with its results unfinished.
// `band` is null, unless the call is a stage (see bands.h) that is to compute only those rows.
namespace limber::cpu {

struct Range {
  int64_t begin;
  int64_t size;

  int64_t end() const { return begin + size; }
};

// Any 32 bits, which the routines only move: a float32, an int32 sum, or a step of the depth, which
// is one float32, two int16 or four bytes.
using Word = float;

// A block of a matrix that a routine has just computed: its element (row + r, column + c) is
// data[r * row_stride + c]. Integer factors give int32.
struct Tile {
  Word* data;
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
  int64_t row_stride;  // in elements
};

// A packed [depth, columns] matrix is [ceil(columns / kPanelWidth)][depth / n][kPanelWidth][n],
// padded with zeros and aligned to abi::kAlignment, where n of the left factor's elements fill a
// Word. The depth must be a multiple of n.
inline constexpr int64_t kPanelWidth = 16;

// A left factor of uint8 counts from a zero point, and the sums are exact modulo 2^32. Other types
// leave all this null.
template <template <typename> typename As>
struct ZeroPointsOf {
  As<const uint8_t*> first;
  As<int64_t> stride;              // 1, or 0 if one serves all
  As<const int32_t*> column_sums;  // of the right factor: [batches, panels, kPanelWidth]
};
using ZeroPoints = ZeroPointsOf<Plain>;

// Without VNNI, bytes are multiplied fastest while their mean distance from the zero point is
// within this. See tiles/x86_bytes.h.
inline constexpr int kFastMeanLevel = 12;

// For a matrix of float weights: each is the scale of its depth, times that of its column, times a
// balanced weight of about 1. A product may then add balanced weights to its rows, which takes
// fewer multiplications: see routines/balanced_block.h. Other weights leave all this null.
template <template <typename> typename As>
struct BalanceOf {
  As<const bool*> is_safe;  // a scalar: whether that is about as accurate as plain sums
  As<const float*> depth_scales;
  As<const float*> depth_reciprocals;  // 0 for a scale of 0
  As<const float*> column_scales;      // [panels, kPanelWidth]
  As<const float*> column_reciprocals;
};
using Balance = BalanceOf<Plain>;

// Balancing costs a share of the product's time for each of its sizes, and must save more.
constexpr bool BalancingPays(double rows, double columns, double depth) {
  return 8 / rows + 28 / columns + 16 / depth < 0.28;
}

// A call may multiply one left factor by several right ones, such as those of Q, K and V. Its last
// field is then followed by more of the same type. The epilogue of one may read what that of an
// earlier one with as many columns has stored at the same place.

template <template <typename> typename As>
struct ProductOf {
  As<int64_t> columns;
  As<const void*> packed_b;
  As<TileHook> epilogue;
  ZeroPointsOf<As> zero_points;  // for each row of each batch
  BalanceOf<As> balance;
};
using PackedProduct = ProductOf<Plain>;

// epilogue(a x b), which stores the result.
template <template <typename> typename As>
struct MatMulCall {
  As<int64_t> batches;
  As<int64_t> rows;
  As<int64_t> depth;
  As<Matrices> a;  // whose rows are a whole number of Words apart
  As<int64_t> products;
  ProductOf<As> product;
};
using MatMulArguments = MatMulCall<Plain>;

// out = a x b, in float64.
template <template <typename> typename As>
struct WideMatMulCall {
  As<int64_t> batches;
  As<int64_t> rows;
  As<int64_t> depth;
  As<int64_t> columns;
  As<Matrices> a;
  As<Matrices> b;
  As<double*> out;  // [batches, rows, columns]
};
using WideMatMulArguments = WideMatMulCall<Plain>;

// Few queries meet the keys in up to this many stretches. For each, a query needs as many floats of
// the workspace as a value has, and kPartOverhead more.
inline constexpr int64_t kMostStretches = 8;
inline constexpr int64_t kPartOverhead = 48;

// out = softmax(score(scale * query x transpose(key))) x value, where a batch is one head of one
// sequence. Keys and values are float32, or of 16 bits in the builds named for those.
template <template <typename> typename As>
struct AttentionCall {
  As<int64_t> batches;
  As<int64_t> queries;
  As<int64_t> keys;
  As<int64_t> key_depth;
  As<int64_t> value_depth;
  As<ZeroedRows> zeroed_rows;
  As<const float*> scale;  // a scalar of at most 1 in magnitude, applied before the product
  As<Matrices> query;
  As<Matrices> key;
  As<Matrices> value;
  As<Matrices> out;
  As<TileHook> score;  // rewrites a tile of [queries, keys] in place
  // Null, or [batches, queries]: the keys outside this range have no weight, unless it is empty.
  // Adjacent queries whose ranges lie apart never meet each other's keys or values.
  As<const int64_t*> first_keys;
  As<const int64_t*> key_ends;
  // Lets threads share the keys of a few queries. See kMostStretches.
  As<int64_t> workspace_size;
  As<float*> workspace;
};
using AttentionArguments = AttentionCall<Plain>;

// For each row, the positions of its `count` least keys, in ascending order. Ties keep their order.
template <template <typename> typename As>
struct SortCall {
  As<int64_t> rows;
  As<int64_t> length;
  As<int64_t> count;
  As<const int64_t*> keys;  // [rows, length]
  As<int64_t*> positions;   // [rows, count]
  As<int64_t*> workspace;   // [rows, length, 2]
};
using SortArguments = SortCall<Plain>;

// See composite::TruePositions.
template <template <typename> typename As>
struct TruePositionsCall {
  As<int64_t> length;
  As<int64_t> count;
  As<const uint8_t*> flags;  // [length]
  As<int64_t*> positions;    // [count]
};
using TruePositionsArguments = TruePositionsCall<Plain>;

// Greedy non-maximum suppression over boxes that are in order of falling score. A box is kept if it
// is among the first `candidates`, fewer than `limit` are kept before it, and none of those
// overlaps it by more than `threshold`: intersection / (area + area - intersection) > threshold.
template <template <typename> typename As>
struct SuppressCall {
  As<int64_t> problems;
  As<int64_t> boxes;
  As<int64_t> limit;
  As<const float*> corners;       // [problems, 4, boxes]: low y, low x, high y, high x
  As<const int64_t*> candidates;  // [problems]
  As<const float*> threshold;     // a scalar
  As<bool*> kept;                 // [problems, boxes]
};
using SuppressArguments = SuppressCall<Plain>;

}  // namespace limber::cpu
