#include <algorithm>

#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"

namespace limber::keras_import {
namespace {

Value ReadConstant(LayerConfig& config, std::string_view key) {
  const Json& given = config.Get(key);
  Expect(Tensor::IsConstant(given), "expected numbers as '", key, "', got ", given.Describe());
  return Tensor::Constant(given).value();
}

Layer Rescaling(LayerConfig& config) {
  const Values terms = {ReadConstant(config, "scale"), ReadConstant(config, "offset")};
  return KeepingMask([=, dtype = config.dtype()](Builder& op, Value x) {
    const Value scaled = Map(op, As(op, x, dtype), As(op, terms[0], dtype), std::multiplies());
    return Map(op, scaled, As(op, terms[1], dtype), std::plus());
  });
}

Layer Normalization(LayerConfig& config) {
  const Axes axes = config.Ints("axis");
  const bool inverts = config.Bool("invert", false);
  config.Ignore({"variance"});
  const bool is_adapted = !config.Has("mean");
  const Value mean = is_adapted ? config.Variable() : ReadConstant(config, "mean");
  const Value variance = is_adapted ? config.Variable() : ReadConstant(config, "variance");
  if (is_adapted) config.Variable();  // how many samples it has seen
  return KeepingMask([=, dtype = config.dtype()](Builder& op, Value x) {
    Axes kept = NormalizeAxes(axes, x.rank());
    std::ranges::sort(kept);
    // The axes of a statistic are the last of those that are kept.
    auto spread = [&](Value statistic) {
      Shape shape(x.rank(), 1);
      const int rank = std::min(statistic.rank(), kept.rank());
      for (int axis = -rank; axis < 0; ++axis) shape[kept[axis]] = statistic.dim(axis);
      return As(op, Reshape(op, statistic, shape), dtype);
    };
    const Value deviation =
        MapReal(op, spread(variance), [](Expr v) { return Max(Sqrt(v), kEpsilon); });
    return MapAll(op, dtype, {As(op, x, dtype), spread(mean), deviation}, [&](const auto& e) {
      return inverts ? Widen(e[1]) + e[0] * e[2] : (e[0] - e[1]) / Widen(e[2]);
    });
  });
}

}  // namespace

LayerKinds PreprocessingKinds() {
  return {
      {"Normalization", Normalization},
      {"Rescaling", Rescaling},
  };
}

}  // namespace limber::keras_import
