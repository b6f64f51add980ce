#include "compiler/ops/normalization.h"

#include <limits>

#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/norms.h"
#include "compiler/ops/reduce.h"

namespace limber::torch_import {
namespace {

int FirstNormalizedAxis(Builder& op, AtenNode& node) {
  const Value x = node.self();
  const Shape sizes = node.Sizes(op, "normalized_shape");
  RequireShape(op, "an input", x, x.shape().Before(-sizes.rank()).Then(sizes));
  return x.rank() - sizes.rank();
}

Outputs AdaptLayerNorm(Builder& op, AtenNode& node) {
  const auto [result, mean, inverse_deviation] =
      LayerNorm(op, node.self(), FirstNormalizedAxis(op, node), node.OptionalTensor("weight"),
                node.OptionalTensor("bias"), node.Float("eps", 1e-5));
  if (node.output_count() == 1) return result;
  return Values{result, Convert(op, mean, node.dtype(1)),
                Convert(op, inverse_deviation, node.dtype(2))};
}

Outputs AdaptRmsNorm(Builder& op, AtenNode& node) {
  const double epsilon = node.dtype() == DType::kFloat64 ? std::numeric_limits<double>::epsilon()
                                                         : std::numeric_limits<float>::epsilon();
  return RmsNorm(op, node.self(), FirstNormalizedAxis(op, node), node.OptionalTensor("weight"),
                 node.Float("eps", epsilon), node.dtype());
}

// Here and in a batch norm, the statistics that follow the result only serve gradients.
Outputs AdaptGroupNorm(Builder& op, AtenNode& node) {
  node.Ignore({"N", "C", "HxW"});
  return GroupNorm(op, node.self(), node.Size(op, node.Has("group") ? "group" : "num_groups"),
                   node.OptionalTensor("weight"), node.OptionalTensor("bias"),
                   node.Float("eps", 1e-5));
}

// The running mean and variance after a step of training, given the moments over `axes` of each
// channel, or of each channel of each sample.
Values NextStatistics(Builder& op, AtenNode& node, const Axes& axes) {
  const Value x = node.self();
  const Moments moments = MomentsOf(op, x, axes);
  const Expr count = Cast(moments.mean.dtype(), Product(x.shape().Pick(axes)));
  const double momentum = node.Float("momentum");
  auto blend = [&](std::string_view name, Value seen, Expr factor) {
    const Value per_channel = Summarize(op, seen, Statistic::kMean,
                                        AsSizes(OtherAxes({1}, x.rank())), /*keep_axes=*/false);
    return Map(op, node.Tensor(name), per_channel, [&](Expr old, Expr fresh) {
      return Cast(fresh.dtype(), old) * (1 - momentum) + fresh * factor * momentum;
    });
  };
  return {blend("running_mean", moments.mean, 1),
          blend("running_var", moments.variance, count / (count - 1))};
}

void UpdateStatistics(Builder& op, AtenNode& node, const Axes& axes) {
  if (!node.Has("running_mean")) return;
  const Values next = NextStatistics(op, node, axes);
  node.Overwrite("running_mean", next[0]);
  node.Overwrite("running_var", next[1]);
}

Value NormalizeBy(Builder& op, AtenNode& node, const Moments& moments) {
  node.Ignore({"momentum"});
  return BatchNorm(op, node.self(), moments, node.OptionalTensor("weight"),
                   node.OptionalTensor("bias"), node.Float("eps"));
}

Value NormalizeByRunning(Builder& op, AtenNode& node) {
  return NormalizeBy(op, node, {node.Tensor("running_mean"), node.Tensor("running_var")});
}

Adapter BatchNormalizing(bool returns_statistics) {
  return [=](Builder& op, AtenNode& node) -> Outputs {
    if (!node.Flag("training")) return NormalizeByRunning(op, node);
    const Axes axes = OtherAxes({1}, node.self().rank());
    const auto [mean, variance] = MomentsOf(op, node.self(), axes);
    const Value result =
        NormalizeBy(op, node, {Squeeze(op, mean, axes), Squeeze(op, variance, axes)});
    if (!returns_statistics) {
      UpdateStatistics(op, node, axes);
      return result;
    }
    const Values next = NextStatistics(op, node, axes);
    return Values{result, {}, {}, next[0], next[1]};
  };
}

Outputs AdaptInstanceNorm(Builder& op, AtenNode& node) {
  if (!node.Flag("use_input_stats")) return NormalizeByRunning(op, node);
  node.Ignore({"momentum"});
  UpdateStatistics(op, node, AxisRange(2, node.self().rank()));
  return InstanceNorm(op, node.self(), node.OptionalTensor("weight"), node.OptionalTensor("bias"),
                      node.Float("eps"));
}

// Here an axis of -1 stands for none.
Value NormExceptAxis(Builder& op, AtenNode& node) {
  const Value v = node.Tensor("v");
  const int64_t kept = node.Int("dim", 0);
  const double order = node.Float("pow", 2);
  if (kept == -1) return Reshape(op, VectorNorm(op, v, order, AxisRange(0, v.rank())), {});
  return VectorNorm(op, v, order, OtherAxes({kept}, v.rank()));
}

Outputs AdaptWeightNorm(Builder& op, AtenNode& node) {
  const Value scale = Map(op, node.Tensor("g"), NormExceptAxis(op, node), std::divides());
  return Map(op, node.Tensor("v"), scale, std::multiplies());
}

Outputs AdaptRenorm(Builder& op, AtenNode& node) {
  constexpr double kEpsilon = 1e-7;
  const Value x = node.self();
  const double limit = node.Float("maxnorm");
  const Value norms = VectorNorm(op, Convert(op, x, ComputeType(x.dtype())), node.Float("p"),
                                 OtherAxes({node.Int("dim")}, x.rank()));
  return Map(op, x, norms, [&](Expr e, Expr norm) {
    return e * Select(norm > limit, limit / (norm + kEpsilon), 1);
  });
}

const AtenFamily kFamily(
    "Normalisation",
    {
        {"batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training",
         BatchNormalizing(/*returns_statistics=*/false)},
        {"_native_batch_norm_legit_functional", BatchNormalizing(/*returns_statistics=*/true)},
        {"group_norm native_group_norm", AdaptGroupNorm},
        {"instance_norm", AdaptInstanceNorm},
        {"layer_norm native_layer_norm", AdaptLayerNorm},
        {"norm_except_dim", NormExceptAxis},
        {"renorm", AdaptRenorm},
        {"rms_norm", AdaptRmsNorm},
        {"_weight_norm", AdaptWeightNorm},
    });

}  // namespace
}  // namespace limber::torch_import
