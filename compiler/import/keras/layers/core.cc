#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/einsum.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduce.h"

namespace limber::keras_import {
namespace {

constexpr int64_t kAny = LayerConfig::kAny;

Layer Dense(LayerConfig& config) {
  ExpectPlainWeights(config);
  const int64_t units = config.Positive("units");
  const Value kernel = config.Weight(Shape{kAny, units});
  const Value bias = config.Bool("use_bias", true) ? config.Weight(Shape{units}) : Value();
  return KeepingMask([=, activate = ReadActivation(config)](Builder& op, Value x) {
    return activate(op, AddBias(op, MatMul(op, As(op, x, kernel.dtype()), kernel), bias));
  });
}

Layer EinsumDense(LayerConfig& config) {
  ExpectPlainWeights(config);
  config.Ignore({"output_shape"});  // it follows from the kernel
  const std::string equation = config.Text("equation");
  const Value kernel = config.Weight();
  const Value bias = config.Has("bias_axes") ? config.Weight() : Value();
  return DroppingMask([=, activate = ReadActivation(config)](Builder& op, Value x) {
    return activate(op,
                    AddBias(op, Einsum(op, equation, {As(op, x, kernel.dtype()), kernel}), bias));
  });
}

class Embedding {
 public:
  explicit Embedding(LayerConfig& config) : masks_zero_(config.Bool("mask_zero", false)) {
    ExpectPlainWeights(config);
    config.DisableAutocast();
    table_ = config.Weight(Shape{config.Positive("input_dim"), config.Positive("output_dim")});
  }

  Value table() const { return table_; }

  Tensors operator()(Builder& op, LayerCall& call) const {
    const Value x = call.input().value();
    const Value rows = x.dtype() == DType::kInt64 ? x : As(op, x, DType::kInt32);
    const Value mask =
        masks_zero_ ? Map(op, x, [](Expr id) { return Ne(id, 0); }, DType::kBool) : Value();
    return {Tensor(Gather(op, table_, rows, 0), mask)};
  }

 private:
  bool masks_zero_;
  Value table_;
};

Layer ReversibleEmbedding(LayerConfig& config) {
  const Embedding embed(config);
  const Value table = embed.table();
  const Value untied =
      config.Bool("tie_weights", true) ? Value() : config.Weight(table.shape().Pick({1, 0}));
  const DType dtype =
      config.Has("reverse_dtype") ? DTypeNamed(config.Text("reverse_dtype")) : table.dtype();
  const double cap = config.Real("logit_soft_cap", 0);
  return [=](Builder& op, LayerCall& call) {
    if (!call.flag(1, "reverse")) return embed(op, call);
    const Value kernel = untied ? untied : Transpose(op, table, {1, 0});
    const Value logits = MatMul(op, As(op, call.input().value(), dtype), As(op, kernel, dtype));
    if (cap == 0) return Tensors{logits};
    return Tensors{MapReal(op, logits, [&](Expr x) { return Tanh(x / cap) * cap; })};
  };
}

Layer Masking(LayerConfig& config) {
  return [padding = config.Real("mask_value", 0)](Builder& op, LayerCall& call) {
    const Value x = call.input().value();
    const Value kept = ReduceAxes(
        op, DType::kBool, x.shape(), {-1}, Op::kMaximum,
        [&](const Index& at) {
          const Expr element = IsFloat(x.dtype()) ? x[at] : Cast(DType::kFloat64, x[at]);
          return Cast(DType::kInt32, Ne(element, Cast(element.dtype(), padding)));
        },
        [](Expr most) { return most > 0; });
    const Value y = Map(op, x, kept, [](Expr e, Expr is_kept) { return Select(is_kept, e, 0); });
    return Tensors{Tensor(y, Squeeze(op, kept, {-1}))};
  };
}

Tensors PassOn(Builder&, LayerCall& call) {
  call.masks();
  return call.inputs();
}

// Whatever its settings are, it does nothing at inference.
Layer Inactive(LayerConfig& config) {
  config.IgnoreAllSettings();
  return PassOn;
}

}  // namespace

LayerKinds CoreKinds() {
  return {
      {"Dense", Dense},
      {"EinsumDense", EinsumDense},
      {"Embedding", [](LayerConfig& config) { return Layer(Embedding(config)); }},
      {"Identity", [](LayerConfig&) { return Layer(PassOn); }},
      {"Masking", Masking},
      {"ReversibleEmbedding", ReversibleEmbedding},
  };
}

LayerKinds RegularizationKinds() {
  LayerKinds kinds = {
      {"ActivityRegularization", Inactive}, {"AlphaDropout", Inactive},  {"Dropout", Inactive},
      {"GaussianDropout", Inactive},        {"GaussianNoise", Inactive},
  };
  AddForEachRank(kinds, "SpatialDropout$0D",
                 [](LayerConfig& config, int) { return Inactive(config); });
  return kinds;
}

}  // namespace limber::keras_import
