#pragma once

#include <cstdint>

#include "kernels/cpu/routines.h"

// The arguments of the routine that walks decision trees.
//
// It first turns each row into columns of keys: unsigned integers in the order of the features'
// values. A column is a feature together with the key that its NaN gets. A step of a walk is then
// the same few instructions at every node, and no branch depends on data.
namespace limber::cpu {

// The key of a float32 that is not NaN, given its bits. That of -0 is just below that of 0.
constexpr uint32_t OrderedKey(uint32_t bits) {
  return bits ^ (static_cast<uint32_t>(static_cast<int32_t>(bits) >> 31) | 0x80000000);
}

struct ForestColumn {
  int32_t feature;
  uint32_t nan_key;
};

// Columns count from 1, since the keys of a row start with a 0. With that one, at most this many.
inline constexpr int64_t kMaxForestColumns = 130000;

// A split's two children lie side by side. A walk goes to the first, or to the second if its key in
// the split's column exceeds `key`. A leaf's link is 0, so a walk that has reached it stays.
struct ForestNode {
  uint32_t key;  // of a leaf: its float32, or with a width over 1 where it starts in `leaves`
  int32_t link;  // the distance to the first child, above `column_bits` bits for the column
};

// Node 0 is a leaf of zeros, and is the root of the trees that only fill a group.
struct ForestTree {
  int32_t root;
  int32_t size;    // of the run of nodes that starts at the root
  int32_t depth;   // or kDeepTree, if it is at least that
  int32_t target;  // the first that it adds to
};
inline constexpr int32_t kDeepTree = 9;

// The trees come in groups of this many, which have one target and end with their deepest.
inline constexpr int64_t kForestGroup = 8;

// A width over 1 is a multiple of this.
inline constexpr int64_t kLeafLanes = 4;

// Adds up the leaves that each row reaches, apart for each of some equal shares of the groups.
template <template <typename> typename As>
struct ForestCall {
  As<int64_t> rows;
  As<int64_t> features;
  As<const float*> values;  // [rows, features]
  As<int64_t> column_count;
  As<int64_t> column_bits;
  As<const void*> columns;  // ForestColumns
  As<int64_t> node_count;
  As<const void*> nodes;  // ForestNodes
  As<int64_t> groups;
  As<const void*> trees;  // ForestTrees
  As<int64_t> width;
  As<const float*> leaves;
  As<int64_t> shares;
  As<int64_t> targets;
  As<double*> totals;  // [shares, rows + kSpareRows, targets]
};
using ForestArguments = ForestCall<Plain>;

// These keep the shares of two threads out of one cache line, and are left unwritten.
inline constexpr int64_t kSpareRows = 8;

}  // namespace limber::cpu
