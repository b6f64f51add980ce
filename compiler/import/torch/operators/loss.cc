#include "compiler/ops/loss.h"

#include <numbers>

#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/activation.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduce.h"
#include "compiler/ops/scan.h"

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

Expr HingeEmbedding(const Elements& x, AtenNode& node) {
  return Select(Ne(x[1], 1), Max(node.Float("margin", 1) - x[0], 0), 0) +
         Select(Ne(x[1], -1), x[0], 0);
}

Expr Poisson(const Elements& x, AtenNode& node) {
  const double epsilon = node.Float("eps");
  const Expr count = x[1];
  const Expr loss =
      node.Flag("log_input") ? Exp(x[0]) - count * x[0] : x[0] - count * Log(x[0] + epsilon);
  if (!node.Flag("full")) return loss;
  const Expr stirling = count * Log(count) - count + Log(2 * std::numbers::pi * count) / 2;
  return loss + Select(count <= 1, 0, stirling);
}

Outputs AdaptMarginRanking(Builder& op, AtenNode& node) {
  const double margin = node.Float("margin", 0);
  const Value losses = Pointwise(
      op, node, {node.Get("input1"), node.Get("input2"), node.Get("target")}, Promotion::kReal,
      [&](const Elements& x) { return Max(margin - x[2] * (x[0] - x[1]), 0); });
  return Total(op, losses, ReductionOf(node));
}

Outputs AdaptCosineEmbedding(Builder& op, AtenNode& node) {
  constexpr double kEpsilon = 1e-12;
  const double margin = node.Float("margin", 0);
  auto dot = [&](std::string_view a, std::string_view b) {
    const Value products = Pointwise(op, node, {node.Get(a), node.Get(b)}, Promotion::kReal,
                                     [](const Elements& x) { return x[0] * x[1]; });
    return Summarize(op, products, Statistic::kSum, {-1}, /*keep_axes=*/false);
  };
  const Value losses = Pointwise(
      op, node,
      {dot("input1", "input2"), dot("input1", "input1"), dot("input2", "input2"),
       node.Get("target")},
      Promotion::kReal, [&](const Elements& x) {
        const Expr cosine = x[0] / Sqrt((x[1] + kEpsilon) * (x[2] + kEpsilon));
        return Select(Eq(x[3], 1), 1 - cosine, Select(Eq(x[3], -1), Max(cosine - margin, 0), 0));
      });
  return Total(op, losses, ReductionOf(node));
}

Outputs AdaptTripletMargin(Builder& op, AtenNode& node) {
  const double margin = node.Float("margin", 1);
  const Value near = PairwiseDistance(op, node, "anchor", "positive");
  Value far = PairwiseDistance(op, node, "anchor", "negative");
  if (node.Flag("swap")) {
    far = Map(op, far, PairwiseDistance(op, node, "positive", "negative"),
              [](Expr a, Expr b) { return Min(a, b); });
  }
  const Value losses = Map(op, near, far, [&](Expr a, Expr b) { return Max(margin + a - b, 0); });
  return Total(op, Squeeze(op, losses, {-1}), ReductionOf(node));
}

// The total over the samples of the mean over the classes. `scores` is [samples, classes].
Value TotalOfClassMeans(Builder& op, AtenNode& node, Value scores, Builder::Element loss) {
  const Value means = ReduceAxes(op, scores.dtype(), scores.shape(), {1}, Op::kAdd, loss,
                                 [&](Expr sum) { return sum / Cast(sum.dtype(), scores.dim(1)); });
  return Total(op, Squeeze(op, means, {1}), ReductionOf(node));
}

// PyTorch's hinges for classes drop a NaN.
Expr PositivePart(Expr x) { return Select(x > 0, x, 0); }

Outputs AdaptMultiMargin(Builder& op, AtenNode& node) {
  const Value scores = WithRank(op, node.self(), 2);
  const Value labels = CheckedLabels(op, WithAnAxis(op, node.Tensor("target")), 0, scores.dim(1));
  RequireShape(op, "labels", labels, {scores.dim(0)});
  const Value weights = node.Has("weight") ? WithAnAxis(op, node.Tensor("weight"))
                                           : Full(op, scores.dtype(), {scores.dim(1)}, 1);
  RequireShape(op, "weights", weights, {scores.dim(1)});
  const double margin = node.Float("margin", 1);
  const double power = node.Float("p", 1);
  return TotalOfClassMeans(op, node, scores, [&](const Index& at) {
    const Expr label = labels[{at[0]}];
    const Expr excess = PositivePart(margin - scores[{at[0], label}] + scores[at]);
    return Select(Eq(at[1], label), 0, Pow(excess, power) * weights[{label}]);
  });
}

// A sample's labels end at the first -1.
Outputs AdaptMultiLabelMargin(Builder& op, AtenNode& node) {
  const Value scores = WithRank(op, node.self(), 2);
  const Dim classes = scores.dim(1);
  const Value listed = CheckedLabels(op, WithRank(op, node.Tensor("target"), 2), -1, classes);
  RequireShape(op, "labels", listed, scores.shape());
  const Value labels = Map(op, listed, Accumulate(op, listed, 1, Op::kMinimum),
                           [](Expr label, Expr least) { return Select(least < 0, -1, label); });
  const Value is_label =
      op.Update(Full(op, DType::kBool, scores.shape(), 0), scores.shape(),
                [&](const Index& at, Value) -> Builder::Store {
                  return {{at[0], Max(labels[at], 0)}, Condition(true), labels[at] >= 0};
                });
  return TotalOfClassMeans(op, node, scores, [&](const Index& at) {
    const Expr label = labels[at];
    const Expr sum = Reduce(Op::kAdd, classes, [&](Expr other) {
      const Expr excess = 1 - scores[{at[0], Max(label, 0)}] + scores[{at[0], other}];
      return Select(is_label[{at[0], other}], 0, PositivePart(excess));
    });
    return If(label >= 0, sum, 0);
  });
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
        {"cosine_embedding_loss", AdaptCosineEmbedding},
        {"cross_entropy_loss", AdaptCrossEntropy},
        {"hinge_embedding_loss", Loss(HingeEmbedding)},
        {"huber_loss", Loss([](const Elements& x, AtenNode& node) {
           return Huber(x, node.Float("delta", 1)) * node.Float("delta", 1);
         })},
        {"kl_div", Loss(Divergence)},
        {"l1_loss", Loss([](const Elements& x, AtenNode&) { return Abs(x[0] - x[1]); })},
        {"margin_ranking_loss", AdaptMarginRanking},
        {"mse_loss", Loss([](const Elements& x, AtenNode&) { return Square(x[0] - x[1]); })},
        {"multi_margin_loss", AdaptMultiMargin},
        {"multilabel_margin_loss", AdaptMultiLabelMargin},
        {"nll_loss nll_loss_nd", AdaptLikelihood},
        {"poisson_nll_loss", Loss(Poisson)},
        {"smooth_l1_loss",
         Loss([](const Elements& x, AtenNode& node) { return Huber(x, node.Float("beta", 1)); })},
        {"soft_margin_loss",
         Loss([](const Elements& x, AtenNode&) { return Softplus(-x[0] * x[1]); })},
        {"triplet_margin_loss", AdaptTripletMargin},
    });

}  // namespace
}  // namespace limber::torch_import
