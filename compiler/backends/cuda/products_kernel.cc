// A few rows times constant weights, which is bound by memory. A block takes one row and a strip
// of columns. It puts the row in shared memory a chunk at a time, computing it as it goes, and its
// threads share the strip's depth by runs of weights.

#include <algorithm>
#include <numeric>

#include "compiler/backends/cuda/kernels.h"
#include "compiler/codegen/legalize.h"
#include "compiler/ir/rewrite.h"

namespace limber {
namespace {

using cuda::kBlockThreads;
using enum DType;
using Product = GpuProductsCall::Product;

// The most floats of a chunk, and about what a thread has in flight for one.
constexpr int64_t kChunkLength = 2048;
constexpr int64_t kLoadsInFlight = 16;

class ProductsKernel {
 public:
  ProductsKernel(ThreadEmitter& thread, const primitive::Call& call)
      : thread_(thread),
        call_(ArgumentsOf<GpuProductsCall>(call)),
        products_(GpuProductsCall::ProductsOf(call)) {
    for (const Product& product : products_) {
      for (Expr load : Loads(product.epilogue.element)) {
        auto stores_it = [&](const Product& other) {
          return other.epilogue.target == load.tensor();
        };
        if (std::ranges::none_of(products_, stores_it)) continue;
        are_in_series_ = true;
        thread_.SetMutable(thread_.buffers().Flat(load.tensor()));
      }
    }
  }

  Dim Emit() {
    return thread_.Either(
        call_.HasFewRows(), [&] { return MultiplyRows(); }, [&] { return FinishLibrarySums(); });
  }

 private:
  DType sum_type() const { return call_.sums_integers ? kInt32 : kFloat32; }
  Expr Flat(Expr expr) const { return Legalize(thread_.buffers().Lower(expr)); }

  void Finish(const Product& product, Dim row, Dim column, Expr sum) {
    thread_.Finish(product.epilogue, {0, row, column}, Bitcast(kFloat32, sum));
  }

  Dim FinishLibrarySums() {
    Dim widest = 0;
    for (const Product& product : products_) widest = Max(widest, product.columns());
    return thread_.ForEach({rows_, widest}, 1, [&](const Shape& at) {
      for (const Product& product : products_) {
        const Value slices = product.library_sums.tensor();
        const Expr sum = Reduce(Op::kAdd, slices.dim(0), [&](Expr slice) {
          return Cast(sum_type(), slices[{slice, at[0], at[1]}]);
        });
        thread_.When(at[1] < product.columns(), [&] { Finish(product, at[0], at[1], Flat(sum)); });
      }
    });
  }

  Dim MultiplyRows() {
    Shape firsts;  // of each product's strips
    Dim strips = 0;
    for (const Product& product : products_) {
      firsts.push_back(are_in_series_ ? 0 : strips);
      strips = Max(strips, firsts[-1] + CeilDivide(product.columns(), strip_width_));
    }
    chunk_ = thread_.Shared(kFloat32, kChunkLength);
    partial_sums_ = thread_.Shared(sum_type(), kBlockThreads);
    return thread_.ForEach({strips, rows_}, kBlockThreads, [&](const Shape& at) {
      // As the mean of a norm.
      thread_.set_cooperating(kBlockThreads);
      thread_.Hoist(thread_.ElementOf(call_.left, {0, at[1], Dim::FreshIndex(depth_)}));
      thread_.set_cooperating(1);
      for (int i = 0; i < firsts.rank(); ++i) {
        const Dim count = CeilDivide(products_[i].columns(), strip_width_);
        const Dim strip = at[0] - firsts[i];
        thread_.When(strip >= 0 && strip < count,
                     [&] { MultiplyStrip(products_[i], at[1], thread_.LetIndex(strip, count)); });
      }
    });
  }

  // Adjacent threads read adjacent weights: along the depth for floats, and across it for blocks.
  Dim ColumnOf(Dim member) const {
    return call_.has_blocks ? member % strip_width_ : member / slices_;
  }
  Dim SliceOf(Dim member) const {
    return call_.has_blocks ? member / strip_width_ : member % slices_;
  }

  int64_t RunLength(const Product& product) const {
    if (call_.has_blocks) return cpu::kBlockLength;
    return std::gcd(depth_, cuda::kAlignment / ByteSize(product.floats.tensor().dtype()));
  }

  void MultiplyStrip(const Product& product, Dim row, Dim strip) {
    const int64_t run_length = RunLength(product);
    const int64_t loads = call_.has_blocks ? product.blocks.bits.constant_term() : 1;
    const int64_t runs = (depth_ + run_length - 1) / run_length;
    const int64_t trips = std::min({(runs + slices_ - 1) / slices_, kLoadsInFlight / loads,
                                    kChunkLength / (slices_ * run_length)});
    const int64_t length = trips * slices_ * run_length;
    const Dim member = thread_.Member(kBlockThreads);
    const Dim column = Min(strip * strip_width_ + ColumnOf(member), product.columns() - 1);

    const ThreadEmitter::Variable total(thread_, Cast(sum_type(), 0));
    thread_.For(CeilDivide(depth_, length), [&](Dim chunk) {
      FetchChunk(product, row, chunk * length, length);
      Expr sum = Cast(sum_type(), 0);
      for (int64_t trip = 0; trip < trips; ++trip) {
        const Dim place = trip * slices_ + SliceOf(member);
        const Dim run = chunk * trips * slices_ + place;
        const Dim k = thread_.LetIndex(Min(run, runs - 1), runs) * run_length;
        const Expr term = MultiplyRun(product, place * run_length, k, column);
        sum = thread_.Let(sum + Select(run < runs, Cast(sum_type(), term), 0));
      }
      total.Set(total.Get() + sum);
    });

    thread_.Store(partial_sums_, SliceOf(member) * strip_width_ + ColumnOf(member), total.Get());
    thread_.Barrier();
    const Dim own = strip * strip_width_ + member;
    thread_.When(member < strip_width_ && own < product.columns(), [&] {
      Expr sum = Cast(sum_type(), 0);
      for (int slice = 0; slice < slices_; ++slice)
        sum = sum + partial_sums_[{slice * strip_width_ + member}];
      Finish(product, row, own, sum);
    });
  }

  // With zeros past the depth.
  void FetchChunk(const Product& product, Dim row, Dim first, int64_t length) {
    const Dim member = thread_.Member(kBlockThreads);
    thread_.Barrier();
    for (int64_t start = 0; start < length; start += kBlockThreads) {
      const Dim place = start + member;
      const Dim k = thread_.LetIndex(Min(first + place, depth_ - 1), depth_);
      Expr element = thread_.ElementOf(call_.left, {0, row, k});
      if (call_.has_blocks) element = element * Flat(BlockWeights(product.blocks).DepthScaleAt(k));
      thread_.When(place < length, [&] {
        thread_.Store(chunk_, place, Select(first + place < depth_, element, 0));
      });
    }
    thread_.Barrier();
  }

  // The run of a column's weights from depth `k` on, times the chunk from `place` on.
  Expr MultiplyRun(const Product& product, Dim place, Dim k, Dim column) {
    const BlockWeights blocks(product.blocks);
    const auto length = static_cast<int>(RunLength(product));
    const std::vector<Expr> weights = thread_.LetRun(length, [&](Dim i) {
      return Flat(call_.has_blocks ? blocks.LevelAt(k + i, column)
                                   : product.WeightAt(k + i, column));
    });
    const std::vector<Expr> left =
        thread_.LetRun(length, [&](Dim i) { return chunk_[{place + i}]; });
    Expr sum = left[0] * weights[0];
    for (int i = 1; i < length; ++i) sum = MultiplyAdd(left[i], weights[i], sum);
    return call_.has_blocks ? sum * Flat(blocks.ScaleAt(k, column)) : sum;
  }

  ThreadEmitter& thread_;
  const GpuProductsCall call_;
  const std::vector<Product> products_;
  const Dim rows_ = call_.left.domain[1];
  const int64_t depth_ = call_.left.domain[2].constant_term();
  const int64_t strip_width_ =
      call_.has_blocks ? cpu::kPanelWidth : kBlockThreads / cuda::kWarpThreads;
  const int64_t slices_ = kBlockThreads / strip_width_;
  // Whether an epilogue reads an earlier one's result, so that one thread has to run both.
  bool are_in_series_ = false;
  Value chunk_;
  Value partial_sums_;
};

}  // namespace

Dim EmitProductsKernel(ThreadEmitter& thread, const primitive::Call& call) {
  return ProductsKernel(thread, call).Emit();
}

}  // namespace limber
