#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/counting.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/order_statistics.h"
#include "compiler/ops/picking.h"
#include "compiler/ops/reduce.h"
#include "compiler/ops/searching.h"
#include "compiler/ops/selection.h"

// Operations that sort, rank, count or search. Keras declares their positions as int32.
namespace limber::keras_import {
namespace {

template <bool kGivesPositions>
Layer Sort(LayerConfig& config) {
  return DroppingMask([axis = OptionalAxis(config)](Builder& op, Value x) {
    x = axis.Prepare(op, x);
    const Ranking sorted = TopK(op, x, x.dim(axis.number), axis.number, /*greatest=*/false);
    return kGivesPositions ? Convert(op, sorted.positions, DType::kInt32) : sorted.values;
  });
}

Layer TopKOperation(LayerConfig& config) {
  config.Ignore({"sorted", "is_stable"});  // it always is both
  return [count = config.Int("k")](Builder& op, LayerCall& call) {
    const Ranking top = TopK(op, call.input().value(), count, -1, /*greatest=*/true);
    return Tensors{top.values, Convert(op, top.positions, DType::kInt32)};
  };
}

// A tie with the last of the top is among them.
Layer InTopK(LayerConfig& config) {
  return [count = config.Positive("k")](Builder& op, LayerCall& call) {
    const Value targets = As(op, call.tensor(0, "targets").value(), DType::kInt64);
    const Value scores = call.tensor(1, "predictions").value();
    RequireShape(op, "targets", targets, scores.shape().Before(-1));
    const Value own = GatherElements(op, scores, Unsqueeze(op, targets, {-1}), -1);
    const Value better = ReduceAxes(
        op, DType::kInt64, scores.shape(), {-1}, Op::kAdd,
        [&](const Index& at) { return Cast(DType::kInt64, scores[at] > own[at.With(-1, 0)]); });
    auto is_among = [&](Expr rank, Expr score) { return rank < count && !IsNan(score); };
    return Tensors{Squeeze(op, Map(op, better, own, is_among, DType::kBool), {-1})};
  };
}

Layer SearchSortedOperation(LayerConfig& config) {
  return [is_right = config.OneOf("side", {"left", "right"}) == "right"](Builder& op,
                                                                         LayerCall& call) {
    const Values x = Promote(op, {call.tensor(0, "sorted_sequence"), call.tensor(1, "values")});
    return Tensors{Convert(op, SearchSorted(op, x[0], x[1], is_right), DType::kInt32)};
  };
}

Layer IsInOperation(LayerConfig& config) {
  config.Ignore({"assume_unique"});
  return [inverts = config.Bool("invert", false)](Builder& op, LayerCall& call) {
    const Values x = Promote(op, {call.tensor(0, "x1"), call.tensor(1, "x2")});
    return Tensors{Map(op, IsIn(op, x[0], x[1]), [&](Expr e) { return inverts ? !e : e; })};
  };
}

Between ReadMethod(LayerConfig& config) {
  const std::string_view method =
      config.OneOf("method", {"linear", "lower", "higher", "midpoint", "nearest"});
  if (method == "lower") return Between::kLower;
  if (method == "higher") return Between::kHigher;
  if (method == "midpoint") return Between::kMidpoint;
  return method == "nearest" ? Between::kNearest : Between::kLinear;
}

enum class Asked : uint8_t { kMedian, kFractions, kPercents };

template <Asked kAsked, Nans kNans>
Layer Quantile(LayerConfig& config) {
  return
      [reduction = Reduction(config), between = ReadMethod(config)](Builder& op, LayerCall& call) {
        const Value x = AsReals(op, call.input().value());
        const DType real = ComputeType(x.dtype());
        Value fractions = kAsked == Asked::kMedian ? Full(op, real, {}, 0.5)
                                                   : As(op, call.tensor(1, "q").value(), real);
        if (kAsked == Asked::kPercents)
          fractions = Map(op, fractions, [](Expr e) { return e / 100; });

        const Axes axes = NormalizeAxes(reduction.AxesOf(x), x.rank());
        const Axes others = OtherAxes(axes, x.rank());
        const Value rows = Reshape(op, Transpose(op, x, others.Then(axes)),
                                   x.shape().Pick(others).Then({Product(x.shape().Pick(axes))}));
        Shape shape = x.shape();
        for (int64_t axis : axes) shape[axis] = 1;
        return Tensors{
            Reshape(op, Quantiles(op, rows, fractions, rows.rank() - 1, between, kNans),
                    fractions.shape().Then(reduction.keeps_axes ? shape : shape.Pick(others)))};
      };
}

Layer PlainQuantile(LayerConfig& config) {
  Expect(ReadMethod(config) == Between::kLinear,
         "within a model Keras disregards its method; use ops.percentile");
  return Quantile<Asked::kFractions, Nans::kPropagate>(config);
}

Layer Bincount(LayerConfig& config) {
  ExpectDense(config);
  const Tensor weights = config.Has("weights") ? Tensor::Constant(config.Get("weights")) : Tensor();
  return DroppingMask([=, least_bins = config.Int("minlength", 0)](Builder& op, Value x) {
    return BinCount(
        op, x,
        weights.value() ? Promote(op, {weights, x})[0] : Full(op, DType::kInt32, x.shape(), 1),
        least_bins);
  });
}

Layer HistogramOperation(LayerConfig& config) {
  const int64_t bins = config.Positive("bins");
  const Value range = config.Has("range") ? Tensor::Constant(config.Get("range")).value() : Value();
  return [=](Builder& op, LayerCall& call) {
    const Value x = AsReals(op, call.input().value());
    const Value span = As(op, range ? range : x, ComputeType(x.dtype()));
    auto bound = [&](Op extreme) { return ReduceAxes(op, Flattened(op, span), {0}, extreme)[{0}]; };
    const Expr least = bound(Op::kMinimum);
    const Expr greatest = bound(Op::kMaximum);
    const Expr margin = Select(Eq(least, greatest), Cast(span.dtype(), 0.5), 0);
    const Expr low = least - margin;
    const Expr high = greatest + margin;
    const Value edges = op.Generate(x.dtype(), {bins + 1}, [&](const Index& at) {
      return low + (high - low) * Cast(span.dtype(), at[0]) / bins;
    });
    return Tensors{Convert(op, Histogram(op, x, bins, low, high), x.dtype()), edges};
  };
}

}  // namespace

LayerKinds OrderingOperations() {
  return {
      {"ops.Argsort", Sort<true>},
      {"ops.Bincount", Bincount},
      {"ops.Histogram", HistogramOperation},
      {"ops.InTopK", InTopK},
      {"ops.IsIn", IsInOperation},
      {"ops.Median", Quantile<Asked::kMedian, Nans::kPropagate>},
      {"ops.Nanmedian", Quantile<Asked::kMedian, Nans::kIgnore>},
      {"ops.Nanpercentile", Quantile<Asked::kPercents, Nans::kIgnore>},
      {"ops.Nanquantile", Quantile<Asked::kFractions, Nans::kIgnore>},
      {"ops.Percentile", Quantile<Asked::kPercents, Nans::kPropagate>},
      {"ops.Quantile", PlainQuantile},
      {"ops.SearchSorted", SearchSortedOperation},
      {"ops.Sort", Sort<false>},
      {"ops.TopK", TopKOperation},
  };
}

}  // namespace limber::keras_import
