#include "compiler/ops/loss.h"

#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/activation.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduce.h"

namespace limber::torch_import {
namespace {

LossReduction ReductionOf(AtenNode& node) {
  const PerAxis<LossReduction> by_code = {LossReduction::kNone, LossReduction::kMean,
                                          LossReduction::kSum};
  return by_code[node.Int("reduction", 1)];
}

Value Total(Builder& op, Value losses, LossReduction reduction) {
  if (reduction == LossReduction::kNone) return losses;
  return Summarize(op, losses,
                   reduction == LossReduction::kMean ? Statistic::kMean : Statistic::kSum,
                   AsSizes(AxisRange(0, losses.rank())), /*keep_axes=*/false);
}

// `loss` gets the input, the target and then the weights, which are 1 unless they are given.
Adapter Loss(Expr (*loss)(const Elements& x, AtenNode& node)) {
  return [=](Builder& op, AtenNode& node) {
    std::vector<Operand> operands = {node.self(), node.Get("target")};
    for (std::string_view name : {"weight", "pos_weight"})
      operands.push_back(node.Has(name) ? node.Get(name) : Expr(1));
    const Value losses = Pointwise(op, node, operands, Promotion::kReal,
                                   [&](const Elements& x) { return loss(x, node); });
    return Total(op, losses, ReductionOf(node));
  };
}

Expr Huber(const Elements& x, double bend) {
  const Expr distance = Abs(x[0] - x[1]);
  return Select(distance < bend, 0.5 * Square(distance) / bend, distance - 0.5 * bend);
}

Expr BinaryCrossEntropy(const Elements& x, AtenNode&) {
  constexpr double kLeastLog = -100;
  return ((x[1] - 1) * Max(Log1p(-x[0]), kLeastLog) - x[1] * Max(Log(x[0]), kLeastLog)) * x[2];
}

Expr BinaryCrossEntropyOfLogits(const Elements& x, AtenNode&) {
  return ((1 - x[1]) * x[0] + ((x[3] - 1) * x[1] + 1) * Softplus(-x[0])) * x[2];
}

Expr Divergence(const Elements& x, AtenNode& node) {
  if (node.Flag("log_target")) return Exp(x[1]) * (x[1] - x[0]);
  return Select(Eq(x[1], 0), 0, x[1] * Log(x[1])) - x[1] * x[0];
}

// One sample becomes a batch of one.
Value InBatch(Builder& op, AtenNode& node, Value x) {
  return node.self().rank() == 1 && x.rank() <= 1 ? Unsqueeze(op, x, {0}) : x;
}

LossOptions OptionsOf(AtenNode& node) {
  return {node.OptionalTensor("weight"), node.Int("ignore_index", -100), ReductionOf(node)};
}

Outputs AdaptLikelihood(Builder& op, AtenNode& node) {
  return NegativeLogLikelihood(op, InBatch(op, node, node.self()),
                               InBatch(op, node, node.Tensor("target")), OptionsOf(node));
}

// For each sample, minus the sum over classes of weight * share * log-probability.
Value Expected(Builder& op, Value logs, Value weights, Builder::Element share) {
  if (weights) RequireShape(op, "weights", weights, {logs.dim(1)});
  const Value sums = ReduceAxes(
      op, logs.dtype(), logs.shape(), {1}, Op::kAdd,
      [&](const Index& at) { return -logs[at] * share(at) * (weights ? weights[{at[1]}] : 1); });
  return Squeeze(op, sums, {1});
}

Outputs AdaptCrossEntropy(Builder& op, AtenNode& node) {
  const Value logs = LogSoftmax(op, InBatch(op, node, node.self()), 1);
  const Value target = InBatch(op, node, node.Tensor("target"));
  const LossOptions options = OptionsOf(node);
  const double smoothing = node.Float("label_smoothing", 0);
  const Expr spread = smoothing / Cast(ComputeType(logs.dtype()), logs.dim(1));
  if (IsFloat(target.dtype())) {
    RequireShape(op, "probabilities", target, logs.shape());
    auto share = [&](const Index& at) {
      return Cast(spread.dtype(), target[at]) * (1 - smoothing) + spread;
    };
    return Total(op, Expected(op, logs, options.weights, share), options.reduction);
  }
  const Value loss = NegativeLogLikelihood(op, logs, target, options);
  if (smoothing == 0) return loss;

  // The smoothed part skips the same samples, and its mean has the same divisor.
  const Value even =
      Map(op, Expected(op, logs, options.weights, [&](const Index&) { return spread; }), target,
          [&](Expr term, Expr label) {
            return Select(Eq(label, options.ignored_label.value_or(0)), 0, term);
          });
  const bool is_mean = options.reduction == LossReduction::kMean;
  Value extra = Total(op, even, is_mean ? LossReduction::kSum : options.reduction);
  if (is_mean) {
    const Value weight =
        NegativeLogLikelihood(op, Full(op, logs.dtype(), logs.shape(), -1), target,
                              {options.weights, options.ignored_label, LossReduction::kSum});
    extra = Map(op, extra, weight, std::divides());
  }
  return Map(op, loss, extra, [&](Expr a, Expr b) { return a * (1 - smoothing) + b; });
}

const AtenFamily kFamily(
    "Losses",
    {
        {"binary_cross_entropy", Loss(BinaryCrossEntropy)},
        {"binary_cross_entropy_with_logits", Loss(BinaryCrossEntropyOfLogits)},
        {"cross_entropy_loss", AdaptCrossEntropy},
        {"huber_loss", Loss([](const Elements& x, AtenNode& node) {
           return Huber(x, node.Float("delta", 1)) * node.Float("delta", 1);
         })},
        {"kl_div", Loss(Divergence)},
        {"l1_loss", Loss([](const Elements& x, AtenNode&) { return Abs(x[0] - x[1]); })},
        {"mse_loss", Loss([](const Elements& x, AtenNode&) { return Square(x[0] - x[1]); })},
        {"nll_loss nll_loss_nd", AdaptLikelihood},
        {"smooth_l1_loss",
         Loss([](const Elements& x, AtenNode& node) { return Huber(x, node.Float("beta", 1)); })},
    });

}  // namespace
}  // namespace limber::torch_import
