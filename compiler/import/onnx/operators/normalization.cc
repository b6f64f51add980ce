#include "compiler/ops/normalization.h"

#include <functional>

#include "compiler/import/onnx/node.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"

namespace limber::onnx_import {
namespace {

double Epsilon(OnnxNode& node) { return node.Float("epsilon", 1e-5F); }

DType StashType(OnnxNode& node) { return node.FindType("stash_type").value_or(DType::kFloat32); }

// The first input, in float64 if the node asks for that. A request for less precision is exceeded.
Value Stashed(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  return StashType(node) == DType::kFloat64 ? Convert(op, x, DType::kFloat64) : x;
}

Outputs AdaptLayerNormalization(Builder& op, OnnxNode& node) {
  const Normalized normalized = LayerNorm(op, Stashed(op, node), node.Int("axis", -1),
                                          node.input(1), node.optional_input(2), Epsilon(node));
  return {Convert(op, normalized.result, node.input(0).dtype()),
          Convert(op, normalized.mean, StashType(node)),
          Convert(op, normalized.inverse_deviation, StashType(node))};
}

Outputs AdaptRmsNormalization(Builder& op, OnnxNode& node) {
  const Value scale = node.input(1);
  return RmsNorm(op, Stashed(op, node), node.Int("axis", -1), scale, Epsilon(node), scale.dtype());
}

bool IsTraining(OnnxNode& node) {
  if (node.opset() >= 14) return node.Flag("training_mode");
  if (node.opset() < 7 && node.Flag("is_test")) return false;
  return node.has_output(1) || node.has_output(2) || node.has_output(3) || node.has_output(4);
}

Outputs AdaptBatchNormalization(Builder& op, OnnxNode& node) {
  // A list is a batch with one channel.
  const bool is_list = node.input(0).rank() == 1;
  const Value x = is_list ? Unsqueeze(op, node.input(0), {1}) : node.input(0);
  auto normalize = [&](const Moments& moments) {
    const Value y = BatchNorm(op, x, moments, node.input(1), node.input(2), Epsilon(node));
    return is_list ? Squeeze(op, y, {1}) : y;
  };
  const bool spatial = node.opset() >= 9 || node.Flag("spatial", true);
  const double momentum = node.Float("momentum", 0.9F);
  if (!IsTraining(node)) return normalize({node.input(3), node.input(4)});

  const Axes axes = spatial ? OtherAxes({1}, x.rank()) : Axes{0};
  const Moments kept = MomentsOf(op, x, axes);
  const Moments batch = {Squeeze(op, kept.mean, axes), Squeeze(op, kept.variance, axes)};
  auto blend = [&](Value running, Value current) {
    return Map(op, running, current, [&](Expr old, Expr now) {
      return Cast(now.dtype(), old) * momentum + now * (1 - momentum);
    });
  };
  Outputs outputs = {normalize(batch), blend(node.input(3), batch.mean),
                     blend(node.input(4), batch.variance)};
  if (node.opset() < 14) {
    for (Value saved : {batch.mean, batch.variance})
      outputs.push_back(Convert(op, saved, x.dtype()));
  }
  return outputs;
}

Outputs AdaptInstanceNormalization(Builder& op, OnnxNode& node) {
  return InstanceNorm(op, node.input(0), node.input(1), node.input(2), Epsilon(node));
}

Outputs AdaptGroupNormalization(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const int64_t groups = node.Get<int64_t>("num_groups");
  Expect(groups > 0, "expected a positive num_groups, got ", groups);
  // Before opset 21, the channels of a group share a scale and a bias.
  auto per_channel = [&](Value given) {
    if (node.opset() >= 21) return given;
    const Value repeated = Expand(op, Reshape(op, given, {groups, 1}), {groups, x.dim(1) / groups});
    return Reshape(op, repeated, {x.dim(1)});
  };
  const Value scale = per_channel(node.input(1));
  const Value bias = per_channel(node.input(2));
  return Convert(op, GroupNorm(op, Stashed(op, node), groups, scale, bias, Epsilon(node)),
                 x.dtype());
}

Outputs AdaptMeanVarianceNormalization(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  constexpr double kEpsilon = 1e-9;
  if (node.opset() >= 9) return Standardize(op, x, node.Ints("axes", {0, 2, 3}), kEpsilon);

  // As in ONNX Runtime, the moments are the whole batch's.
  const Axes axes =
      node.Flag("across_channels") ? AxisRange(0, x.rank()) : OtherAxes({1}, x.rank());
  if (node.Flag("normalize_variance", true)) return Standardize(op, x, axes, kEpsilon);
  return Map(op, x, MomentsOf(op, x, axes).mean, std::minus());
}

Outputs AdaptLpNormalization(Builder& op, OnnxNode& node) {
  return LpNormalize(op, node.input(0), node.Int("axis", -1), node.Int("p", 2));
}

constexpr OnnxOperator kOperators[] = {
    {"BatchNormalization", 5, AdaptBatchNormalization},
    {"GroupNormalization", 3, AdaptGroupNormalization},
    {"InstanceNormalization", 3, AdaptInstanceNormalization},
    {"LayerNormalization", 3, AdaptLayerNormalization},
    {"LpNormalization", 1, AdaptLpNormalization},
    {"MeanVarianceNormalization", 1, AdaptMeanVarianceNormalization},
    {"RMSNormalization", 2, AdaptRmsNormalization},
    {"SimplifiedLayerNormalization", 2, AdaptRmsNormalization},  // ONNX Runtime's name for it
};

const OnnxFamily kFamily("Normalisation", kOperators);

}  // namespace
}  // namespace limber::onnx_import
