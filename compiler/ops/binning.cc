#include "compiler/ops/binning.h"

#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/pooling.h"
#include "compiler/ops/reduce.h"
#include "compiler/ops/window.h"

namespace limber {
namespace {

struct BinAxis {
  Dim size;
  Dim bins;

  bool is_even() const { return size % bins == 0; }
  Dim longest() const { return is_even() ? size / bins : CeilDivide(size, Max(bins, 1)) + 1; }
  Expr Start(Expr bin) const { return is_even() ? bin * longest() : FloorDivide(bin * size, bins); }
  Expr End(Expr bin) const {
    return is_even() ? Start(bin + 1) : FloorDivide((bin + 1) * size + bins - 1, bins);
  }
};

Shape CheckedShape(Builder& op, Value x, const Shape& bins) {
  const Shape image = SpatialShape(x);
  Expect(bins.rank() == image.rank(), "expected ", image.rank(), " output sizes, got ", bins);
  for (Dim size : image) op.Require(size > 0, "expected an image with pixels, got ", x.shape());
  return x.shape().Before(2).Then(ValidShape(op, bins));
}

// Combines term(index into the image) over the bin of result `at`.
Expr ReduceBin(Op combine, DType dtype, Value x, const Shape& shape, const Index& at,
               Builder::Element term) {
  Shape taps;
  for (int i = 2; i < x.rank(); ++i) taps.push_back(BinAxis{x.dim(i), shape[i]}.longest());
  return Reduce(combine, taps, [&](const Index& tap) {
    Index from = at;
    Expr inside = Condition(true);
    for (int i = 2; i < x.rank(); ++i) {
      const BinAxis axis{x.dim(i), shape[i]};
      from[i] = axis.Start(at[i]) + tap[i - 2];
      if (!axis.is_even()) inside = inside && from[i] < axis.End(at[i]);
    }
    return If(inside, term(from), Identity(combine, ComputeType(dtype)));
  });
}

}  // namespace

Value AverageOfBins(Builder& op, Value x, const Shape& bins) {
  ExpectFloat(x);
  const Shape shape = CheckedShape(op, x, bins);
  if (std::ranges::count(bins, Dim(1)) == bins.rank()) {
    const Axes axes = AxisRange(2, x.rank());
    return Summarize(op, x, Statistic::kMean, {axes.begin(), axes.end()}, /*keep_axes=*/true);
  }
  return op.Generate(x.dtype(), shape, [&](const Index& at) {
    Expr count = Dim(1);
    for (int i = 2; i < x.rank(); ++i) {
      const BinAxis axis{x.dim(i), shape[i]};
      count = count * (axis.End(at[i]) - axis.Start(at[i]));
    }
    const Expr sum =
        ReduceBin(Op::kAdd, x.dtype(), x, shape, at, [&](const Index& from) { return x[from]; });
    return sum / Cast(sum.dtype(), count);
  });
}

Value MaximumOfBins(Builder& op, Value x, const Shape& bins) {
  const Shape shape = CheckedShape(op, x, bins);
  return op.Generate(x.dtype(), shape, [&](const Index& at) {
    return ReduceBin(Op::kMaximum, x.dtype(), x, shape, at,
                     [&](const Index& from) { return x[from]; });
  });
}

Value PositionsInBins(Builder& op, Value x, Value maxima) {
  const Value keys = op.Generate(DType::kInt64, maxima.shape(), [&](const Index& at) {
    return ReduceBin(Op::kMinimum, DType::kInt64, x, maxima.shape(), at,
                     [&](const Index& from) { return KeyOfCandidate(x, from, maxima[at]); });
  });
  return PositionsFromKeys(op, keys);
}

}  // namespace limber
