#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/elementwise.h"

// Operations that make series. They are only part of a model if a bound is one of its tensors.
namespace limber::keras_import {
namespace {

// between(start, stop, share) for `num` shares from 0 to 1, along a new axis.
Layer Spaced(LayerConfig& config, const std::function<Expr(Expr, Expr, Expr)>& between) {
  const int64_t count = config.Tuple("num", 1, 0)[0];
  const int64_t steps = std::max<int64_t>(count - (config.Bool("endpoint", true) ? 1 : 0), 1);
  const int64_t axis = config.Int("axis", 0);
  return [=, dtype = ReadResultType(config)](Builder& op, LayerCall& call) {
    const Values ends = Promote(op, {call.tensor(0, "start"), call.tensor(1, "stop")});
    const Shape each = BroadcastShapes(op, ends[0].shape(), ends[1].shape());
    const DType result = dtype.value_or(RealType(ends[0].dtype()));
    Expect(IsFloat(result), "expected a floating-point dtype, got ", result);
    return Tensors{op.Generate(result, each.Inserting(axis, count), [&](const Index& at) {
      auto end = [&](int i) {
        return Cast(DType::kFloat64, Broadcasted(ends[i], each, at.Without(axis)));
      };
      return between(end(0), end(1), Cast(DType::kFloat64, at[axis]) / steps);
    })};
  };
}

Expr Linearly(Expr start, Expr stop, Expr share) { return start * (1 - share) + stop * share; }

Layer Linspace(LayerConfig& config) {
  Expect(!config.Bool("retstep", false), "retstep is not supported; divide the span instead");
  return Spaced(config, Linearly);
}

Layer Logspace(LayerConfig& config) {
  return Spaced(config, [base = config.Real("base", 10)](Expr start, Expr stop, Expr share) {
    return Pow(base, Linearly(start, stop, share));
  });
}

Layer Geomspace(LayerConfig& config) {
  return Spaced(config,
                [](Expr start, Expr stop, Expr share) { return start * Pow(stop / start, share); });
}

Layer Vander(LayerConfig& config) {
  const int64_t given = config.Int("N", -1);
  return DroppingMask([=, rises = config.Bool("increasing", false)](Builder& op, Value x) {
    Expect(x.rank() == 1, "expected a list, got ", x.type());
    const Dim powers = given < 0 ? x.count() : given;
    return op.Generate(x.dtype(), {x.count(), powers}, [&](const Index& at) {
      return Power(x[{at[0]}], Cast(DType::kInt32, rises ? at[1] : powers - 1 - at[1]));
    });
  });
}

}  // namespace

LayerKinds CreatingOperations() {
  return {
      {"ops.Geomspace", Geomspace},
      {"ops.Linspace", Linspace},
      {"ops.Logspace", Logspace},
      {"ops.Vander", Vander},
  };
}

}  // namespace limber::keras_import
