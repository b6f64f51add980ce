#include <cmath>
#include <numbers>

#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/activation.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/loss.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduce.h"

namespace limber::keras_import {
namespace {

Expr AwayFromCertainty(Expr probability) { return Clamp(probability, kEpsilon, 1 - kEpsilon); }

Value LogProbabilities(Builder& op, Value x, int64_t axis, bool is_logits) {
  if (is_logits) return LogSoftmax(op, x, axis);
  return Map(op, x, ReduceAxes(op, x, {axis}, Op::kAdd),
             [](Expr e, Expr total) { return Log(AwayFromCertainty(Widen(e) / total)); });
}

Values TargetAndOutput(Builder& op, LayerCall& call) {
  const Values operands = Promote(op, {call.tensor(0, "target"), call.tensor(1, "output")});
  ExpectFloat(operands[0]);
  RequireShape(op, "a target", operands[0], operands[1].shape());
  return operands;
}

Layer BinaryCrossentropy(LayerConfig& config) {
  return [is_logits = config.Bool("from_logits", false)](Builder& op, LayerCall& call) {
    const Values operands = TargetAndOutput(op, call);
    return Tensors{Map(op, operands[0], operands[1], [&](Expr target, Expr x) {
      x = is_logits ? Widen(x) : AwayFromCertainty(x);
      const Expr log_yes = is_logits ? -Softplus(-x) : Log(x);
      const Expr log_no = is_logits ? -Softplus(x) : Log1p(-x);
      return -(Widen(target) * log_yes + (1 - target) * log_no);
    })};
  };
}

Layer CategoricalCrossentropy(LayerConfig& config) {
  const int64_t axis = config.Int("axis", -1);
  return [=, is_logits = config.Bool("from_logits", false)](Builder& op, LayerCall& call) {
    const Values operands = TargetAndOutput(op, call);
    const Value terms = Map(op, operands[0], LogProbabilities(op, operands[1], axis, is_logits),
                            [](Expr target, Expr log) { return -(target * log); });
    return Tensors{Summarize(op, terms, Statistic::kSum, {axis}, /*keep_axes=*/false)};
  };
}

Layer SparseCategoricalCrossentropy(LayerConfig& config) {
  const int64_t axis = config.Int("axis", -1);
  return [=, is_logits = config.Bool("from_logits", false)](Builder& op, LayerCall& call) {
    Value labels = As(op, call.tensor(0, "target").value(), DType::kInt64);
    const Value output = call.tensor(1, "output").value();
    if (labels.rank() == output.rank()) labels = Squeeze(op, labels, {axis});
    const Value logs = MoveAxis(op, LogProbabilities(op, output, axis, is_logits), axis, 0);
    const Value losses =
        NegativeLogLikelihood(op, Unsqueeze(op, logs, {0}), Unsqueeze(op, labels, {0}),
                              {.reduction = LossReduction::kNone});
    return Tensors{Squeeze(op, losses, {0})};
  };
}

Layer PeakSignalToNoise(LayerConfig& config) {
  return [peak = config.Real("max_val")](Builder& op, LayerCall& call) {
    const Values x = Promote(op, {call.tensor(0, "x1"), call.tensor(1, "x2")});
    ExpectFloat(x[0]);
    const Value squares = Map(op, x[0], x[1], [](Expr a, Expr b) { return Square(a - b); });
    const Value noise = Summarize(op, squares, Statistic::kMean,
                                  ToShape(AxisRange(0, squares.rank())), /*keep_axes=*/false);
    return Tensors{MapReal(op, noise, [&](Expr e) {
      return 20 * std::log10(peak) - Log(e) * (10 * std::numbers::log10e);
    })};
  };
}

}  // namespace

LayerKinds LossOperations() {
  return {
      {"ops.BinaryCrossentropy", BinaryCrossentropy},
      {"ops.CategoricalCrossentropy", CategoricalCrossentropy},
      {"ops.PSNR", PeakSignalToNoise},
      {"ops.SparseCategoricalCrossentropy", SparseCategoricalCrossentropy},
  };
}

}  // namespace limber::keras_import
