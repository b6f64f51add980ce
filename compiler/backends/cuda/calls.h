#pragma once

#include <string_view>
#include <vector>

#include "compiler/backends/block_weights.h"
#include "compiler/backends/routine_call.h"

// The Calls whose kernels are generated. Those of NVIDIA's libraries are in library_calls.h.
namespace limber {

// epilogue(softmax(score(scale * query x transpose(key))) x value), where a batch is one head of
// one sequence.
struct GpuAttentionCall {
  static constexpr std::string_view kRoutine = "attention";
  // Both depths are fixed, and at most this.
  static constexpr int64_t kMostDepth = 128;
  // Up to this many queries get a block each, if the keys are in parts. More go by tiles.
  static constexpr int64_t kFewQueries = 4;
  static constexpr int64_t kTileQueries = 64;

  // An element of the result, from the sum of its weighted values and that of their weights.
  Expr Normalized(Expr sum, Expr total) const;

  ZeroedRows zeroed_rows;
  DType factor_type;  // what the factors of a tile are rounded to
  Pointer<const float> scale;
  primitive::Call::Hook query;     // [batches, queries, depth]
  primitive::Call::Hook key;       // [batches, keys, depth]
  primitive::Call::Hook value;     // [batches, keys, features]
  primitive::Call::Hook score;     // [batches, queries, keys]
  primitive::Call::Hook epilogue;  // [parts, sequences, queries, heads, features]
  // Null, or [parts, sequences, queries, heads, 2]: the greatest score of each part of the keys,
  // and the total of the weights that are relative to it. The epilogue then gets plain sums.
  Pointer<float> part_weights;
};

// What weights are relative to. While every score is minus infinity, they must be 0 and not NaN.
Expr OriginOfWeights(Expr greatest_score);

// epilogue(left x weights) for constant weights, as in a decoder. The kernel itself multiplies few
// rows, and only runs the epilogues on cuBLASLt's sums of more. JoinProducts may append products.
struct GpuProductsCall {
  static constexpr std::string_view kRoutine = "products";

  struct Product {
    Dim columns() const { return epilogue.domain[2]; }
    Expr WeightAt(Expr k, Expr column) const;

    Pointer<const void> floats;  // [1, columns, depth], unless the weights are in blocks
    BlockWeights::Parts blocks;
    primitive::Call::Hook epilogue;     // [1, rows, columns]
    Pointer<const float> library_sums;  // null, or [slices of the depth, rows, columns]
  };

  // Each row reads the weights again, from the cache. Blocks cost the library more, being widened.
  Condition HasFewRows() const { return left.domain[1] <= (has_blocks ? 8 : 4); }
  static std::vector<Product> ProductsOf(const primitive::Call& call);

  primitive::Call::Hook left;  // float32 [1, rows, depth]
  bool has_blocks;             // stands here, so that only products of one kind are joined
  bool sums_integers;          // if so, the epilogues get int32
  DType factor_type;           // for the library
  bool allows_tf32;
  Dim products;
  Product product;
};

// Round r of a merge sort, which merges sorted runs of kWays^r positions, kWays at a time. Only the
// first `count` of each run are read or written.
struct GpuMergeCall {
  static constexpr std::string_view kRoutine = "merge";
  static constexpr int kWayBits = 4;
  static constexpr int kWays = 1 << kWayBits;

  Dim round;
  Dim count;
  Pointer<const int64_t> keys;       // [rows, length]
  Pointer<const int64_t> positions;  // the same
  Pointer<int64_t> merged;           // the same
};

// A Generate that also stores its result in a narrower type.
struct GpuWithCastCall {
  static constexpr std::string_view kRoutine = "with_cast";

  primitive::Call::Hook generate;
  Pointer<void> cast;
};

template <typename Arguments>
void CallGpuKernel(Builder& op, const Arguments& arguments, Dim flops, Values results) {
  CallRoutine(op, std::string(Arguments::kRoutine), arguments, flops, std::move(results),
              Device::kCuda);
}

// Null unless the node calls that kernel.
template <typename Arguments>
const primitive::Call* AsCallOf(const Node& node) {
  const auto* call = node.As<primitive::Call>();
  return call != nullptr && call->routine == Arguments::kRoutine ? call : nullptr;
}

}  // namespace limber
