// Attention that never stores its scores. A block takes 64 queries of one head, 16 for each warp,
// and meets the keys and values 32 at a time in shared memory, with an online softmax.
//
// A warp's products lie in its threads' registers as the tensor cores' m16n8k16 instruction wants
// them, whether that or float32 arithmetic makes them: of each 8 columns, a thread has two adjacent
// ones in two rows that are 8 apart.

#include <array>
#include <limits>
#include <vector>

#include "absl/strings/str_join.h"
#include "compiler/backends/cuda/kernels.h"
#include "compiler/codegen/legalize.h"
#include "compiler/ir/index_map.h"
#include "compiler/ir/rewrite.h"
#include "kernels/cpu/routines.h"
#include "kernels/cuda/abi.h"

namespace limber {
namespace {

using primitive::Call;
using Variable = ThreadEmitter::Variable;
using enum DType;

constexpr int kWarpRows = 16;
constexpr int kBlockRows = cuda::kBlockThreads / cuda::kWarpThreads * kWarpRows;
constexpr int kTileKeys = 32;
// Running sums take in this many tiles, and are then added to the result, so that they do not
// drift.
constexpr int kStretchTiles = 32;
constexpr int kFragmentColumns = 8;
constexpr int kFragmentDepth = 16;
constexpr int kRowThreads = 4;
// Spreads the rows of a tile over the banks of shared memory.
constexpr int kRowPadding = 4;

int RoundUp(int64_t count, int unit) { return static_cast<int>((count + unit - 1) / unit * unit); }

Expr Real(double number) { return Cast(kFloat32, number); }

// While every score is minus infinity, the weights must be 0 and not NaN.
Expr OriginOf(Expr greatest) { return Select(Eq(greatest, Lowest(kFloat32)), 0, greatest); }

class AttentionKernel {
 public:
  AttentionKernel(ThreadEmitter& thread, const GpuAttentionCall& call, FlatBuffers& buffers)
      : thread_(thread), a_(call.attention), factor_type_(call.factor_type), buffers_(buffers) {}

  Dim Emit() {
    thread_.SetMutable(out_);
    const Dim row_blocks = CeilDivide(a_.queries, kBlockRows);
    thread_.ForEachItem(a_.batches * row_blocks, cuda::kBlockThreads, [&](Dim item) {
      batch_ = item / row_blocks;
      first_query_ = item % row_blocks * kBlockRows + member_ / cuda::kWarpThreads * kWarpRows;
      AttendRows();
    });
    return a_.batches * row_blocks;
  }

 private:
  // Of a matrix, by its row or column and by the position in the depth.
  using Factor = absl::FunctionRef<Expr(Dim line, Dim k)>;

  // A thread's share of 16 rows: element i is in RowOf(i) and ColumnOf(i).
  using Fragments = std::vector<Variable>;
  static int HalfOf(size_t element) { return element % 4 / 2; }
  Dim RowOf(size_t element) const { return line_ + HalfOf(element) * 8; }
  Dim ColumnOf(size_t element) const {
    return element / 4 * kFragmentColumns + pair_ + element % 2;
  }

  struct RowSoftmax {
    Variable greatest;
    Variable total;  // of this thread's weights
    // The same two, as of the last stretch that was added to the result.
    Variable settled_greatest;
    Variable settled_total;
  };

  Expr OffsetIn(const Call::Matrices& place, Dim row, Dim column) const {
    return ElementAt(place.offset, {place.batches}, {batch_}) + row * place.row_stride + column;
  }

  // With zeros past its edges.
  Expr ElementOf(const Call::Matrices& place, Dim row, Dim rows, Dim column, Dim columns) const {
    return If(row < rows && column < columns,
              buffers_.Flat(place.buffer)[{OffsetIn(place, row, column)}], 0);
  }

  Fragments Zeros(int columns) {
    Fragments fragments;
    for (int i = 0; i < columns / 2; ++i) fragments.emplace_back(thread_, Real(0));
    return fragments;
  }

  void AttendRows() {
    const Fragments sums = Zeros(value_depth_);
    auto start = [&] {
      const Expr none = Lowest(kFloat32);
      return RowSoftmax{{thread_, none}, {thread_, Real(0)}, {thread_, none}, {thread_, Real(0)}};
    };
    const std::array<RowSoftmax, 2> softmax = {start(), start()};
    const LlvmValue has_queries = thread_.Emit(first_query_ < a_.queries);
    auto weight_at = [&](Dim row, Dim key) {
      return (member_ / cuda::kWarpThreads * kWarpRows + row) * (kTileKeys + kRowPadding) + key;
    };

    thread_.For(CeilDivide(a_.keys, kTileKeys), [&](Dim tile) {
      thread_.Barrier();
      Fetch(a_.key, a_.key_depth, tile, key_depth_, keys_);
      Fetch(a_.value, a_.value_depth, tile, value_depth_, values_);
      thread_.Barrier();
      thread_.Where(has_queries, [&] {
        thread_.Where(thread_.Emit(tile > 0 && Eq(tile % kStretchTiles, 0)),
                      [&] { Settle(softmax, sums, tile > kStretchTiles); });
        const std::vector<Expr> weights = Weigh(Scores(tile), softmax, sums);
        for (size_t i = 0; i < weights.size(); ++i)
          thread_.Store(weights_, weight_at(RowOf(i), ColumnOf(i)), weights[i]);
      });
      thread_.Barrier();
      thread_.Where(has_queries, [&] {
        Multiply([&](Dim row, Dim key) { return weights_[{weight_at(row, key)}]; },
                 [&](Dim column, Dim key) {
                   return values_[{key * (value_depth_ + kRowPadding) + column}];
                 },
                 kTileKeys, sums);
      });
    });
    TakeInSettled(softmax, sums, a_.keys > kStretchTiles * kTileKeys);
    Finish(softmax, sums);
  }

  void Fetch(const Call::Matrices& which, Dim columns, Dim tile, int width, Value shared) {
    const Dim position = Dim::FreshIndex(kTileKeys * width);
    thread_.ShareLoop(position, cuda::kBlockThreads, [&] {
      const Dim key = position / width;
      thread_.Store(shared, position + key * kRowPadding,
                    ElementOf(which, tile * kTileKeys + key, a_.keys, position % width, columns));
    });
  }

  std::vector<Expr> Scores(Dim tile) {
    const Fragments products = Zeros(kTileKeys);
    const Expr scale = thread_.Let(buffers_.Flat(a_.scale.tensor())[{0}]);
    Multiply(
        [&](Dim row, Dim k) {
          return ElementOf(a_.query, first_query_ + row, a_.queries, k, a_.key_depth) * scale;
        },
        [&](Dim key, Dim k) { return keys_[{key * (key_depth_ + kRowPadding) + k}]; }, key_depth_,
        products);
    const Call::Hook& hook = a_.score;
    const Expr rewritten = buffers_.Lower(hook.element);
    std::vector<Expr> scores;
    for (size_t i = 0; i < products.size(); ++i) {
      const Dim query = first_query_ + RowOf(i);
      const Dim key = tile * kTileKeys + ColumnOf(i);
      const Expr product = products[i].Get();
      const Expr score =
          Rewrite(ElementAt(rewritten, hook.domain, {batch_, query, key}),
                  [&](Expr part) { return part.op() == Op::kTile ? product : part; });
      scores.push_back(
          thread_.Let(If(query < a_.queries && key < a_.keys, score, Lowest(kFloat32))));
    }
    return scores;
  }

  // Weights are relative to the greatest score so far, so the sums shrink whenever that grows.
  std::vector<Expr> Weigh(std::vector<Expr> scores, const std::array<RowSoftmax, 2>& softmax,
                          const Fragments& sums) {
    // Weights that add up to at most 1 keep the sums finite. float16 has no room for that, nor
    // need.
    const Expr headroom =
        factor_type_ == kFloat16 ? Real(1) : 0.5 / LeadingBit(Cast(kFloat32, a_.keys));
    for (int half = 0; half < 2; ++half) {
      auto for_row = [&](size_t count, auto visit) {
        for (size_t i = 0; i < count; ++i) {
          if (HalfOf(i) == half) visit(i);
        }
      };
      const Expr before = softmax[half].greatest.Get();
      Expr greatest = before;
      for_row(scores.size(), [&](size_t i) { greatest = Max(greatest, scores[i]); });
      greatest = thread_.CombineAcross(kRowThreads, Op::kMaximum, greatest);
      const Expr origin = thread_.Let(OriginOf(greatest));
      const Expr shrink = thread_.Let(Exp(before - origin));
      Expr total = softmax[half].total.Get() * shrink;
      for_row(scores.size(), [&](size_t i) {
        total = total + (scores[i] = thread_.Let(Exp(scores[i] - origin) * headroom));
      });
      for_row(sums.size(), [&](size_t i) { sums[i].Set(sums[i].Get() * shrink); });
      softmax[half].greatest.Set(greatest);
      softmax[half].total.Set(total);
    }
    return scores;
  }

  // Calls `visit` with the number and the offset in the result of each of this thread's elements.
  void ForEachResult(const Fragments& sums, absl::FunctionRef<void(size_t, Expr)> visit) {
    for (size_t i = 0; i < sums.size(); ++i) {
      const Dim query = first_query_ + RowOf(i);
      thread_.Where(thread_.Emit(query < a_.queries && ColumnOf(i) < a_.value_depth),
                    [&] { visit(i, OffsetIn(a_.out, query, ColumnOf(i))); });
    }
  }

  // Adds the earlier stretches, if there are `any`, to the running sums.
  void TakeInSettled(const std::array<RowSoftmax, 2>& softmax, const Fragments& sums,
                     Condition any) {
    if (any.refuted()) return;
    thread_.Where(thread_.Emit(any), [&] {
      std::vector<Expr> shrinks;
      for (const RowSoftmax& row : softmax) {
        shrinks.push_back(
            thread_.Let(Exp(row.settled_greatest.Get() - OriginOf(row.greatest.Get()))));
        row.total.Set(row.total.Get() + row.settled_total.Get() * shrinks.back());
      }
      ForEachResult(sums, [&](size_t i, Expr offset) {
        sums[i].Set(sums[i].Get() + out_[{offset}] * shrinks[HalfOf(i)]);
      });
    });
  }

  // Moves the running sums to the result's memory.
  void Settle(const std::array<RowSoftmax, 2>& softmax, const Fragments& sums, Condition again) {
    TakeInSettled(softmax, sums, again);
    ForEachResult(sums, [&](size_t i, Expr offset) { thread_.Store(out_, offset, sums[i].Get()); });
    for (const Variable& sum : sums) sum.Set(Real(0));
    for (const RowSoftmax& row : softmax) {
      row.settled_greatest.Set(row.greatest.Get());
      row.settled_total.Set(row.total.Get());
      row.total.Set(Real(0));
    }
  }

  void Finish(const std::array<RowSoftmax, 2>& softmax, const Fragments& sums) {
    std::vector<Expr> totals;
    for (const RowSoftmax& row : softmax)
      totals.push_back(thread_.CombineAcross(kRowThreads, Op::kAdd, row.total.Get()));
    const ZeroedRows zeroed = a_.zeroed_rows;
    auto undefined = [&](Expr total) {
      if (zeroed == ZeroedRows::kAll) return Real(0);
      return Select(zeroed == ZeroedRows::kMasked ? Eq(total, 0) : Expr(Eq(a_.keys, 0)), Real(0),
                    std::numeric_limits<double>::quiet_NaN());
    };
    ForEachResult(sums, [&](size_t i, Expr offset) {
      const Expr total = totals[HalfOf(i)];
      thread_.Store(out_, offset, Select(total > 0, sums[i].Get() * (1 / total), undefined(total)));
    });
  }

  // sums += rows x transpose(columns)
  void Multiply(Factor rows, Factor columns, int depth, const Fragments& sums) {
    if (factor_type_ == kFloat32) {
      return thread_.For(depth, [&](Dim k) {
        for (size_t i = 0; i < sums.size(); ++i)
          sums[i].Set(MultiplyAdd(rows(RowOf(i), k), columns(ColumnOf(i), k), sums[i].Get()));
      });
    }
    thread_.For(depth / kFragmentDepth, [&](Dim step) {
      const Dim k = step * kFragmentDepth + pair_;
      const std::array left = {Pair(rows, line_, k), Pair(rows, line_ + 8, k),
                               Pair(rows, line_, k + 8), Pair(rows, line_ + 8, k + 8)};
      for (size_t first = 0; first < sums.size(); first += 4) {
        const Dim column = first / 4 * kFragmentColumns + line_;
        MultiplyOnTensorCores(left, {Pair(columns, column, k), Pair(columns, column, k + 8)},
                              absl::MakeSpan(sums).subspan(first, 4));
      }
    });
  }

  // Two adjacent elements, rounded and packed in a register with the first in its low half.
  LlvmValue Pair(Factor factor, Dim line, Dim k) {
    const LlvmValue low = thread_.Emit(factor(line, k));
    const LlvmValue high = thread_.Emit(factor(line, k + 1));
    return thread_.code().Compute({"i32"}, "call i32 asm \"cvt.rn.", PtxType(),
                                  "x2.f32 $0, $1, $2;\", \"=r,f,f\"(", high, ", ", low, ")");
  }

  void MultiplyOnTensorCores(const std::array<LlvmValue, 4>& left,
                             const std::array<LlvmValue, 2>& right,
                             absl::Span<const Variable> sums) {
    std::vector<LlvmValue> operands(left.begin(), left.end());
    operands.insert(operands.end(), right.begin(), right.end());
    for (const Variable& sum : sums) operands.push_back(thread_.Emit(sum.Get()));
    constexpr LlvmType kFour{"{float, float, float, float}"};
    const LlvmValue result = thread_.code().Compute(
        kFour, "call ", kFour, " asm sideeffect \"mma.sync.aligned.m16n8k16.row.col.f32.",
        PtxType(), ".", PtxType(),
        ".f32 {$0, $1, $2, $3}, {$4, $5, $6, $7}, {$8, $9}, {$10, $11, $12, $13};\", "
        "\"=f,=f,=f,=f,r,r,r,r,r,r,f,f,f,f\"(",
        absl::StrJoin(operands, ", "), ") convergent");
    for (size_t i = 0; i < sums.size(); ++i) {
      sums[i].Set(thread_.Hold(thread_.code().Compute({"float"}, "extractvalue ", result, ", ", i),
                               kFloat32));
    }
  }

  std::string_view PtxType() const { return Info(factor_type_).short_name; }

  ThreadEmitter& thread_;
  const cpu::AttentionCall<Symbolic>& a_;
  const DType factor_type_;
  FlatBuffers& buffers_;
  const int key_depth_ = RoundUp(a_.key_depth.constant_term(), kFragmentDepth);
  const int value_depth_ = RoundUp(a_.value_depth.constant_term(), kFragmentColumns);
  const Value keys_ = thread_.Shared(kFloat32, kTileKeys*(key_depth_ + kRowPadding));
  const Value values_ = thread_.Shared(kFloat32, kTileKeys*(value_depth_ + kRowPadding));
  const Value weights_ = thread_.Shared(kFloat32, kBlockRows*(kTileKeys + kRowPadding));
  const Value out_ = buffers_.Flat(a_.out.buffer);
  const Dim member_ = thread_.Member(cuda::kBlockThreads);
  const Dim line_ = member_ % cuda::kWarpThreads / kRowThreads;
  const Dim pair_ = member_ % kRowThreads * 2;
  Dim batch_;
  Dim first_query_;  // of this warp
};

}  // namespace

Dim EmitGpuAttention(ThreadEmitter& thread, const Call& call, FlatBuffers& buffers) {
  return AttentionKernel(thread, ArgumentsOf<GpuAttentionCall>(call), buffers).Emit();
}

}  // namespace limber
