#pragma once

#include <memory>
#include <vector>

#include "compiler/backends/cuda/attention_kernel.h"

namespace limber {

// A warp's matrices of 16 rows lie in its threads' registers as the tensor cores' m16n8k16
// instruction wants them, whether that or float32 arithmetic makes them: of each 8 columns, a
// thread has two adjacent ones in two rows that are 8 apart.
struct Fragments {
  static constexpr int kRows = 16;
  static constexpr int kColumns = 8;
  static constexpr int kRowThreads = 4;

  Dim line() const { return member % cuda::kWarpThreads / kRowThreads; }
  Dim pair() const { return member % kRowThreads; }
  Dim first_row() const { return member / cuda::kWarpThreads * kRows; }

  // Of the thread's elements, in order. Rows count from the block's first.
  static int HalfOf(size_t element) { return static_cast<int>(element % 4 / 2); }
  Dim RowOfHalf(int half) const { return first_row() + line() + half * 8; }
  Dim ColumnOf(size_t element) const { return element / 4 * kColumns + pair() * 2 + element % 2; }

  Dim member;  // of the block
};

// The two products of attention, for a block's queries and a tile of keys and values, which it
// keeps in shared memory.
class TileMultiplier {
 public:
  static std::unique_ptr<TileMultiplier> For(ThreadEmitter& thread, const GpuAttentionCall& call,
                                             Fragments fragments);
  virtual ~TileMultiplier() = default;

  virtual int tile_keys() const = 0;

  // The whole block calls these two.
  virtual void FetchQueries(const AttentionPart& part, Dim first_query) = 0;
  virtual void FetchTile(const AttentionPart& part, Dim first_key) = 0;

  // A whole warp calls these two, which give Fragments.
  virtual std::vector<Expr> QueriesTimesKeys() = 0;
  virtual std::vector<Expr> TimesValues(const std::vector<Expr>& weights) = 0;
};

}  // namespace limber
