#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/kernel.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"

namespace limber::keras_import {
namespace {

class Embedding {
 public:
  explicit Embedding(LayerConfig& config)
      : dtype_(config.dtype()), masks_zero_(config.Bool("mask_zero", false)) {
    IgnoreLora(config);
    config.Ignore({"quantization_config"});
    config.DisableAutocast();
    shape_ = {config.Positive("input_dim"), config.Positive("output_dim")};
    table_ = ReadMatrix(config, shape_, /*depth_axis=*/1);
  }

  // The kernel of the product that leads back from vectors to tokens.
  Value ReadReverseKernel(LayerConfig& config) {
    if (config.Bool("tie_weights", true)) return Transpose(config.op(), table_, {1, 0});
    return ReadMatrix(config, shape_.Pick({1, 0}), /*depth_axis=*/0);
  }

  void DisableMask() { masks_zero_ = false; }

  Tensors operator()(Builder& op, LayerCall& call) const {
    const Value x = call.input().value();
    const Value rows = x.dtype() == DType::kInt64 ? x : As(op, x, DType::kInt32);
    const Value mask =
        masks_zero_ ? Map(op, x, [](Expr id) { return Ne(id, 0); }, DType::kBool) : Value();
    return {Tensor(As(op, Gather(op, table_, rows, 0), dtype_), mask)};
  }

 private:
  Value ReadMatrix(LayerConfig& config, const Shape& shape, int depth_axis) {
    const std::string_view mode = config.quantization();
    if (mode.empty()) return config.Weight(shape);
    QuantizedMatrix matrix = {.levels = config.Variable(), .groups = groups_};
    matrix.ReadScales(config);
    groups_ = matrix.groups;
    if (mode == "int4") matrix.Unpack(config.op(), depth_axis, shape[depth_axis]);
    ExpectVariableShape("embeddings", matrix.levels, shape);
    return matrix.Dequantized(config.op(), depth_axis, ComputeType(dtype_));
  }

  DType dtype_;
  bool masks_zero_;
  Shape shape_;
  Value groups_;  // of int4's scales; an untied kernel shares the table's
  Value table_;
};

Layer ReversibleEmbedding(LayerConfig& config) {
  Embedding embed(config);
  const Value kernel = embed.ReadReverseKernel(config);
  const std::string_view mode = config.quantization();
  DType dtype =
      config.Has("reverse_dtype") ? DTypeNamed(config.Text("reverse_dtype")) : config.dtype();
  // Until Keras 3.16, quantising made the layer disregard two of its settings.
  const bool is_early = !mode.empty() && config.version() < KerasVersion{3, 16};
  if (is_early) {
    embed.DisableMask();
    dtype = config.dtype();
  }
  const std::optional quantizer =
      mode.empty() ? std::nullopt : InputQuantizer::Read(config, mode == "int8" || is_early);
  const DType factors = mode.empty() ? dtype : kernel.dtype();
  const double cap = config.Real("logit_soft_cap", 0);
  return [=](Builder& op, LayerCall& call) {
    if (!call.flag(1, "reverse")) return embed(op, call);
    Value x = As(op, call.input().value(), factors);
    if (quantizer) x = quantizer->Rounded(op, x, {-1});
    const Value logits = MatMul(op, x, As(op, kernel, factors), dtype);
    if (cap == 0) return Tensors{logits};
    return Tensors{MapReal(op, logits, [&](Expr e) { return Tanh(e / cap) * cap; })};
  };
}

}  // namespace

LayerKinds EmbeddingKinds() {
  return {
      {"Embedding", [](LayerConfig& config) { return Layer(Embedding(config)); }},
      {"ReversibleEmbedding", ReversibleEmbedding},
  };
}

}  // namespace limber::keras_import
