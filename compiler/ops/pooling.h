#pragma once

#include "compiler/ir/builder.h"
#include "compiler/ops/window.h"

// Reductions over windows of an image. Each `window` must be over SpatialShape(x).
namespace limber {

// NaN if any tap is.
Value MaxPool(Builder& op, Value x, const Window& window);

// Where in its channel, in row-major order, each of MaxPool's `maxima` first lies. A window that
// holds only padding gives -1.
Value MaxPoolPositions(Builder& op, Value x, Value maxima, const Window& window);

// For finding where in its channel a `maximum` lies, by the least of these keys. As in PyTorch, the
// first of equal numbers wins, but the last of several NaNs.
Expr KeyOfCandidate(Value x, const Index& at, Expr maximum);
Value PositionsFromKeys(Builder& op, Value keys);

Value AveragePool(Builder& op, Value x, const Window& window, bool count_padding);

// The p-norm of each window.
Value LpPool(Builder& op, Value x, const Window& window, double p);

// Zeros of `shape`, but for each element of `x` at its position in row-major order.
Value Unpool(Builder& op, Value x, Value positions, const Shape& shape);

// x / (bias + alpha * the mean square of `size` neighbouring channels) ^ beta
Value LocalResponseNorm(Builder& op, Value x, int64_t size, double alpha, double beta, double bias);

}  // namespace limber
