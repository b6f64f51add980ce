#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/diagonals.h"
#include "compiler/ops/einsum.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/norms.h"
#include "compiler/ops/padding.h"
#include "compiler/ops/patches.h"
#include "compiler/ops/products.h"

namespace limber::keras_import {
namespace {

Layer OfTwo(std::function<Value(Builder&, Value, Value)> product) {
  return [=](Builder& op, LayerCall& call) {
    const Values operands = Promote(op, {call.tensor(0, "x1"), call.tensor(1, "x2")});
    return Tensors{product(op, operands[0], operands[1])};
  };
}

// Keras sums the products of bytes as int32.
Value Matmul(Builder& op, Value a, Value b) {
  if (a.dtype() != DType::kInt8) return MatMul(op, a, b);
  return MatMul(op, Convert(op, a, DType::kInt32), Convert(op, b, DType::kInt32));
}

Value Dot(Builder& op, Value a, Value b) {
  if (a.rank() == 0 || b.rank() == 0) return TensorDot(op, a, b, {}, {});
  Expect(a.rank() == 1 || b.rank() <= 2,
         "Keras's backends do not agree on a second factor of over two axes; use ops.matmul");
  return TensorDot(op, a, b, {-1}, {b.rank() == 1 ? -1 : -2});
}

Value Inner(Builder& op, Value a, Value b) {
  const Axes summed = a.rank() == 0 || b.rank() == 0 ? Axes() : Axes{-1};
  return TensorDot(op, a, b, summed, summed);
}

Value Outer(Builder& op, Value a, Value b) {
  return KroneckerProduct(op, Reshape(op, a, {a.count(), 1}), Flattened(op, b));
}

Value FlatDot(Builder& op, Value a, Value b) {
  return MatMul(op, Flattened(op, a), Flattened(op, b));
}

Value Distance(Builder& op, Value a, Value b) {
  return Distances(op, AsReals(op, a), AsReals(op, b), 2);
}

Layer Tensordot(LayerConfig& config) {
  const Axes given = config.Ints("axes");
  if (!config.Get("axes").is_list()) {
    Expect(given[0] >= 0 && given[0] <= kMaxRank, "expected a number of axes, got ", given[0]);
    return OfTwo([count = given[0]](Builder& op, Value a, Value b) {
      return TensorDot(op, a, b, AxisRange(-count, 0), AxisRange(0, count));
    });
  }
  return OfTwo([=, count = given.rank() / 2](Builder& op, Value a, Value b) {
    return TensorDot(op, a, b, given.Before(count), given.From(count));
  });
}

Layer Cross(LayerConfig& config) {
  const bool has_axis = config.Has("axis");
  auto read = [&](std::string_view key) {
    const int64_t own = config.Int(key, -1);
    return has_axis ? config.Int("axis") : own;
  };
  return OfTwo(
      [axes = Axes{read("axisa"), read("axisb"), read("axisc")}](Builder& op, Value a, Value b) {
        const Value product =
            CrossProduct(op, MoveAxis(op, a, axes[0], -1), MoveAxis(op, b, axes[1], -1), -1);
        return MoveAxis(op, product, -1, axes[2]);
      });
}

Layer Correlate(LayerConfig& config) {
  const std::string_view mode = config.OneOf("mode", {"valid", "same", "full"});
  return OfTwo([=](Builder& op, Value x, Value taps) {
    Expect(x.rank() == 1 && taps.rank() == 1, "expected two lists, got ", x.type(), " and ",
           taps.type());
    const Dim count = taps.count();
    op.Require(count >= 1 && (Condition(mode == "full") || count <= x.count()),
               "expected from 1 to ", x.count(), " taps, got ", count);
    const Dim reach = Max(count - 1, 0);
    x = AsReals(op, x);
    if (mode == "same") x = Pad(op, x, {count / 2}, {reach / 2});
    if (mode == "full") x = Pad(op, x, {reach}, {reach});
    return MatMul(op, SlidingWindows(op, x, 0, count, 1), AsReals(op, taps));
  });
}

// Of the rows of `x`, each of which is a variable.
Value Covariance(Builder& op, Value x) {
  x = AsReals(op, x);
  Expect(x.rank() == 1 || x.rank() == 2, "expected a list or a matrix, got ", x.type());
  const Value centered = Map(op, x, As(op, MomentsOf(op, x, {-1}).mean, x.dtype()), std::minus());
  return MapReal(op, Inner(op, centered, centered),
                 [&](Expr sum) { return sum / Cast(sum.dtype(), x.dim(-1) - 1); });
}

Value Correlation(Builder& op, Value x) {
  const Value covariance = Covariance(op, x);
  if (x.rank() == 1) return Map(op, covariance, covariance, std::divides());
  const Value deviations = MapReal(op, Diagonal(op, covariance, 0, {0, 1}), Sqrt);
  return op.Generate(covariance.dtype(), covariance.shape(), [&](const Index& at) {
    return Clamp(covariance[at] / (deviations[{at[0]}] * deviations[{at[1]}]), -1, 1);
  });
}

Layer EinsumOperation(LayerConfig& config) {
  return [equation = config.Text("subscripts")](Builder& op, LayerCall& call) {
    return Tensors{Einsum(op, equation, Promote(op, call.all_positional()))};
  };
}

}  // namespace

LayerKinds ProductOperations() {
  return {
      {"ops.CDist", WithoutSettings(OfTwo(Distance))},
      {"ops.Corrcoef", WithoutSettings(DroppingMask(Correlation))},
      {"ops.Correlate", Correlate},
      {"ops.Cov", WithoutSettings(DroppingMask(Covariance))},
      {"ops.Cross", Cross},
      {"ops.Dot", WithoutSettings(OfTwo(Dot))},
      {"ops.Einsum", EinsumOperation},
      {"ops.Inner", WithoutSettings(OfTwo(Inner))},
      {"ops.Kron", WithoutSettings(OfTwo(KroneckerProduct))},
      {"ops.Matmul", WithoutSettings(OfTwo(Matmul))},
      {"ops.Outer", WithoutSettings(OfTwo(Outer))},
      {"ops.Tensordot", Tensordot},
      {"ops.Vdot", WithoutSettings(OfTwo(FlatDot))},
  };
}

}  // namespace limber::keras_import
