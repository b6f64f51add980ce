#include "base/float_format.h"
#include "compiler/ops/activation.h"
#include "compiler/ops/attention.h"
#include "compiler/ops/convolution.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/pooling.h"
#include "compiler/ops/reduce.h"
#include "tests/property/graph_maker.h"

namespace limber {
namespace {

using enum DType;
using enum Op;

Value Plus(GraphMaker& make, Value a, Value b) { return Map(make.op(), a, b, std::plus()); }
Value Scaled(GraphMaker& make, Value x, double factor) {
  return Map(make.op(), x, [&](Expr element) { return element * factor; });
}

Value ReduceAny(GraphMaker& make, Value x) {
  Axes axes = {make.OneIn(2) ? x.rank() - 1 : make.AnyAxis(x)};
  for (int64_t other : OtherAxes(axes, x.rank())) {
    if (make.OneIn(4)) axes.push_back(other);
  }
  const Op combine = x.dtype() == kBool ? make.OneOf({kMinimum, kMaximum})
                                        : make.OneOf({kAdd, kAdd, kMaximum, kMinimum, kMultiply});
  const Value total = ReduceAxes(make.op(), x, axes, combine);
  if (make.OneIn(2)) return make.OneIn(2) ? total : Squeeze(make.op(), total, axes);
  return Map(make.op(), x, total,
             [&](Expr a, Expr b) { return x.dtype() == kBool ? a ^ b : a - b; });
}

Value Normalize(GraphMaker& make, Value x) {
  x = make.AsFloat(x);
  const int64_t first_axis = make.OneIn(4) ? make.AnyAxis(x) : x.rank() - 1;
  auto parameter = [&] {
    return make.OneIn(4) ? Value() : make.Weights(x.dtype(), x.shape().From(first_axis));
  };
  switch (make.Below(5)) {
    case 0: return Standardize(make.op(), x, {make.AnyAxis(x)}, 0.01);
    case 1:
    case 2: return RmsNorm(make.op(), x, first_axis, parameter(), 0.01, x.dtype());
    default: return LayerNorm(make.op(), x, first_axis, parameter(), parameter(), 0.01).result;
  }
}

Value SoftmaxAny(GraphMaker& make, Value x) {
  const int64_t axis = make.OneIn(2) ? -1 : make.AnyAxis(x);
  return (make.OneIn(4) ? LogSoftmax : Softmax)(make.op(), make.AsFloat(x), axis);
}

// [..., rows, columns], as it is stored or transposed.
Value Matrices(GraphMaker& make, DType dtype, const Shape& shape, bool constant) {
  auto stored = [&](const Shape& as) {
    return constant ? make.Weights(dtype, as) : make.Tensor(dtype, as);
  };
  if (!make.OneIn(3)) return stored(shape);
  return MoveAxis(make.op(), stored(shape.With(-1, shape[-2]).With(-2, shape[-1])), -1,
                  shape.rank() - 2);
}

Value Epilogue(GraphMaker& make, Value product) {
  if (make.OneIn(2))
    product = Plus(make, product, make.Weights(product.dtype(), {product.dim(-1)}));
  if (make.OneIn(3) && IsFloat(product.dtype())) {
    product = Map(make.op(), product, make.OneOf<Expr (*)(Expr)>({Relu, Gelu, Tanh}));
  }
  if (make.OneIn(3)) product = Plus(make, product, make.Tensor(product.dtype(), product.shape()));
  return product;
}

Value Linear(GraphMaker& make, Value x) {
  x = make.OneIn(12) ? Convert(make.op(), x, kInt32) : make.AsFloat(x);
  const Shape shape = {x.dim(-1), make.OneOf({1, 3, 4, 8, 16, 17, 24, 33, 64, 70})};
  Value weights = Matrices(make, x.dtype(), shape, /*constant=*/true);
  if (make.OneIn(6) && IsFloat(x.dtype())) weights = Scaled(make, weights, 0.5);
  if (make.OneIn(6)) make.Remember(weights);
  return Epilogue(make, MatMul(make.op(), x, weights));
}

Value Product(GraphMaker& make, Value x) {
  x = make.AsFloat(x);
  Shape batch = x.shape().Before(-2).From(make.Between(0, x.rank() - 2));
  for (Dim& size : batch) size = make.OneIn(4) ? 1 : size;
  if (make.OneIn(6)) return MatMul(make.op(), x, MoveAxis(make.op(), x, -1, x.rank() - 2));
  const bool on_the_left = make.OneIn(3);
  const Shape last =
      on_the_left ? Shape{make.AnySize(), x.dim(-2)} : Shape{x.dim(-1), make.AnySize()};
  const Value other = Matrices(make, x.dtype(), batch.Then(last), make.OneIn(4));
  return Epilogue(make, on_the_left ? MatMul(make.op(), other, x) : MatMul(make.op(), x, other));
}

// By way of a new axis, as exporters write it.
Value RepeatHeads(GraphMaker& make, Value x, int64_t times) {
  const Value thin = Unsqueeze(make.op(), x, {2});
  return Reshape(make.op(), Expand(make.op(), thin, thin.shape().With(2, times)),
                 x.shape().With(1, x.dim(1) * times));
}

Value MaskScores(GraphMaker& make, Value scores) {
  Builder& op = make.op();
  const Shape& shape = scores.shape();
  const DType dtype = scores.dtype();
  const Scalar excluded =
      make.OneIn(2) ? Lowest(dtype) : Scalar::FromReal(dtype, -LargestFinite(dtype));
  if (make.OneIn(3)) {
    scores = op.Generate(dtype, shape, [&](const Index& at) {
      return Select(at[3] <= at[2] + (shape[3] - shape[2]), scores[at], excluded);
    });
  }
  if (make.OneIn(4)) return Plus(make, scores, make.BroadcastOperand(dtype, shape));
  if (make.OneIn(3)) return scores;
  const Value admitted = make.Tensor(kBool, {shape[0], 1, make.OneIn(2) ? 1 : shape[2], shape[3]});
  return Plus(make, scores,
              Map(op, admitted, [&](Expr x) { return Select(x, 0, excluded); }, dtype));
}

Value SpeltOutAttention(GraphMaker& make, Value query, Value key, Value value) {
  Builder& op = make.op();
  const int64_t group = (query.dim(1) / key.dim(1)).constant_term();
  Value keys = Transpose(op, RepeatHeads(make, key, group), {0, 1, 3, 2});
  const bool scales_first = make.OneIn(2);
  if (scales_first) query = Scaled(make, query, 0.6);
  if (scales_first && make.OneIn(2)) keys = Scaled(make, keys, 0.6);
  Value scores = MatMul(op, query, keys);
  if (!scales_first) scores = Map(op, scores, [](Expr x) { return x / 2.8; });
  Value weights = Softmax(op, MaskScores(make, scores), make.OneIn(12) ? -2 : -1);
  if (make.OneIn(3)) {
    const Value is_nan = Map(op, weights, IsNan, kBool);
    weights = Map(op, weights, is_nan, [](Expr x, Expr test) { return Select(test, 0, x); });
  }
  if (make.OneIn(12)) make.Keep(weights);
  return MatMul(op, weights, RepeatHeads(make, value, group));
}

Value Attend(GraphMaker& make, Value x) {
  Builder& op = make.op();
  x = make.AsFloat(make.WithRank(x, 3));
  const int64_t key_heads = make.Between(1, 2);
  const int64_t heads = key_heads * make.OneOf({1, 1, 2});
  const Dim depth = make.OneOf<Dim>({2, 4, 8, 16, make.FreeSize()});
  auto project = [&](int64_t count, Dim width) {
    const Shape shape = x.shape().With(2, count * width);
    const Value flat = make.OneIn(2) && x.dim(2).constant() <= 16
                           ? MatMul(op, x, make.Weights(x.dtype(), {x.dim(2), shape[2]}))
                           : make.Tensor(x.dtype(), shape);
    return Transpose(op, Reshape(op, flat, shape.With(2, count).Then({width})), {0, 2, 1, 3});
  };
  const Value query = project(heads, depth);
  Value key = project(key_heads, depth);
  Value value = project(key_heads, make.OneIn(4) ? 5 : depth);
  if (make.OneIn(3)) {
    const Dim past = make.FreeSize();
    for (Value* cached : {&key, &value}) {
      *cached = Concat(op, {make.Tensor(x.dtype(), cached->shape().With(2, past)), *cached}, 2);
      make.Keep(*cached);
    }
  }
  if (!make.OneIn(4)) return MergeHeads(op, SpeltOutAttention(make, query, key, value));
  AttentionOptions options = {.softcap = make.OneIn(4) ? 3.0 : 0};
  if (make.OneIn(2))
    options.mask = make.Tensor(make.OneOf({kBool, x.dtype()}), {x.dim(1), key.dim(2)});
  if (make.OneIn(2)) options.causal_offset = key.dim(2) - x.dim(1);
  return Attention(op, query, key, value, options).output;
}

// The image is padded by as much as any of these windows needs, even if it is one pixel.
WindowOptions AnyWindows(GraphMaker& make, int spatial_rank) {
  WindowOptions options = {.pads = Axes(2 * spatial_rank, 1)};
  for (int axis = 0; axis < spatial_rank; ++axis) options.strides.push_back(make.OneOf({1, 1, 2}));
  return options;
}

Value Convolve(GraphMaker& make, Value x) {
  x = make.AsFloat(x);
  const int64_t channels = x.dim(1).constant().value_or(1);
  const int64_t groups = make.OneIn(4) ? std::max<int64_t>(channels, 1) : 1;
  const int64_t filters = groups > 1 ? groups : make.OneOf({3, 8, 17});
  const Shape kernel(x.rank() - 2, make.OneOf({1, 3, 3}));
  const Value weights = make.Weights(x.dtype(), Shape{filters, x.dim(1) / groups}.Then(kernel));
  const Value bias = make.OneIn(2) ? make.Weights(x.dtype(), {filters}) : Value();
  const Value y =
      Convolution(make.op(), x, weights, bias, {AnyWindows(make, kernel.rank()), groups});
  return make.OneIn(2) ? Map(make.op(), y, Relu) : y;
}

Value Pool(GraphMaker& make, Value x) {
  x = make.AsFloat(x);
  const Shape kernel(x.rank() - 2, make.Between(2, 3));
  const Window window =
      Window::Over(make.op(), SpatialShape(x), kernel, AnyWindows(make, kernel.rank()));
  return make.OneIn(2) ? MaxPool(make.op(), x, window)
                       : AveragePool(make.op(), x, window, make.OneIn(2));
}

}  // namespace

std::vector<Step> LayerSteps() {
  return {
      {"reduce", 10, 1, ReduceAny}, {"norm", 4, 1, Normalize},       {"softmax", 3, 1, SoftmaxAny},
      {"linear", 7, 1, Linear},     {"matmul", 5, 2, Product},       {"attention", 5, 2, Attend},
      {"pool", 1, 3, Pool},         {"convolution", 2, 3, Convolve},
  };
}

}  // namespace limber
