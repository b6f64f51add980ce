#include "compiler/ops/pooling.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"

namespace limber {
namespace {

Shape PooledShape(Value x, const Window& window) {
  return x.shape().Before(2).Then(window.windows());
}

// Combines term(index into the image) over the window of result `at`, passing over the padding.
Expr ReduceWindow(Op combine, DType dtype, const Window& window, const Index& at,
                  Builder::Element term) {
  return window.OverTaps(combine, at.From(2),
                         [&](const Index& position, const Index&, Expr is_inside) {
                           return If(is_inside, term(at.Before(2).Then(position)),
                                     Identity(combine, ComputeType(dtype)));
                         });
}

// For each window along one axis, the taps that count towards its mean.
Value CountTaps(Builder& op, DType dtype, const WindowAxis& axis, bool count_padding) {
  return op.Generate(dtype, {axis.windows}, [&](const Index& at) -> Expr {
    if (axis.before == 0 && !axis.may_pass_end) return axis.taps;
    return Reduce(Op::kAdd, axis.taps, [&](Expr tap) {
      const Expr position = axis.Position(at[0], tap);
      return Cast(dtype,
                  count_padding ? position < axis.image + axis.after : axis.Contains(position));
    });
  });
}

Value MaxPoolAtOnce(Builder& op, Value x, const Window& window) {
  return op.Generate(x.dtype(), PooledShape(x, window), [&](const Index& at) {
    return ReduceWindow(Op::kMaximum, x.dtype(), window, at,
                        [&](const Index& from) { return x[from]; });
  });
}

}  // namespace

Value MaxPool(Builder& op, Value x, const Window& window) {
  // From here on, windows share enough pixels to pay for a pass over memory.
  constexpr int64_t kMuchOverlap = 16;
  if (!(Product(window.kernel()) >= kMuchOverlap * Product(window.strides())).proved())
    return MaxPoolAtOnce(op, x, window);
  // The greatest of a window is the greatest of its rows' greatest.
  for (int axis = 0; axis < window.axes().rank(); ++axis)
    x = MaxPoolAtOnce(op, x, window.Along(axis));
  return x;
}

Expr KeyOfCandidate(Value x, const Index& at, Expr maximum) {
  const Expr position = Flatten(at.From(2), x.shape().From(2));
  return Select(IsNan(x[at]), -1 - position,
                Select(Eq(x[at], maximum), position, Highest(DType::kInt64)));
}

Value PositionsFromKeys(Builder& op, Value keys) {
  return Map(op, keys, [](Expr key) {
    return Select(Eq(key, Highest(DType::kInt64)), -1, Select(key < 0, -1 - key, key));
  });
}

Value MaxPoolPositions(Builder& op, Value x, Value maxima, const Window& window) {
  const Value keys = op.Generate(DType::kInt64, maxima.shape(), [&](const Index& at) {
    return ReduceWindow(Op::kMinimum, DType::kInt64, window, at,
                        [&](const Index& from) { return KeyOfCandidate(x, from, maxima[at]); });
  });
  return PositionsFromKeys(op, keys);
}

Value AveragePool(Builder& op, Value x, const Window& window, bool count_padding) {
  ExpectFloat(x);
  Values counts;
  for (const WindowAxis& axis : window.axes()) {
    counts.push_back(CountTaps(op, ComputeType(x.dtype()), axis, count_padding));
  }
  return op.Generate(x.dtype(), PooledShape(x, window), [&](const Index& at) {
    Expr count = 1;
    for (int axis = 2; axis < at.rank(); ++axis) count = count * counts[axis - 2][{at[axis]}];
    auto term = [&](const Index& from) { return x[from]; };
    return ReduceWindow(Op::kAdd, x.dtype(), window, at, term) / count;
  });
}

Value LpPool(Builder& op, Value x, const Window& window, double p) {
  ExpectFloat(x);
  Expect(p > 0, "expected a positive p, got ", p);
  return op.Generate(x.dtype(), PooledShape(x, window), [&](const Index& at) {
    const Expr sum = ReduceWindow(Op::kAdd, x.dtype(), window, at,
                                  [&](const Index& from) { return Pow(Abs(x[from]), p); });
    return p == 2 ? Sqrt(sum) : Pow(sum, 1 / p);
  });
}

Value Unpool(Builder& op, Value x, Value positions, const Shape& shape) {
  Expect(positions.dtype() == DType::kInt64, "expected int64 indices, got ", positions.type());
  RequireShape(op, "indices", positions, x.shape());
  op.RequireValidShape(shape);
  const Dim count = Product(shape);
  op.Require(count > 0 || Eq(x.count(), 0), "cannot unpool ", x.shape(), " into ", shape);
  const Value flat = op.Update(
      Full(op, x.dtype(), {count}, 0), x.shape(), [&](const Index& at, Value) -> Builder::Store {
        const Expr position = positions[at];
        const Expr fault = op.Fault(DType::kInt64, "index ", position, " is out of range for ",
                                    count, " elements");
        return {{If(position >= 0 && position < count, position, fault)}, x[at]};
      });
  return Reshape(op, flat, shape);
}

Value LocalResponseNorm(Builder& op, Value x, int64_t size, double alpha, double beta,
                        double bias) {
  ExpectFloat(x);
  Expect(size >= 1 && size <= INT32_MAX, "expected a size from 1 to ", INT32_MAX, ", got ", size);
  const Window window = Window::Over(op, {x.dim(1)}, {size}, {.pads = {(size - 1) / 2, size / 2}});
  return op.Generate(x.dtype(), x.shape(), [&](const Index& at) {
    auto square = [&](const Index& channel) { return Pow(x[at.With(1, channel[0])], 2); };
    const Expr squares =
        Reduce(Op::kAdd, size, [&](Expr tap) { return window.AtTap({at[1]}, {tap}, square, 0); });
    const Expr base = bias + alpha / static_cast<double>(size) * squares;
    // Nearly every model has this exponent, and square roots are vectorised.
    return x[at] / (beta == 0.75 ? Sqrt(base) * Sqrt(Sqrt(base)) : Pow(base, beta));
  });
}

}  // namespace limber
