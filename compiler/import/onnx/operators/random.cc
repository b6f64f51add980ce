#include "compiler/ops/random.h"

#include "compiler/import/onnx/node.h"
#include "compiler/ops/elementwise.h"

namespace limber::onnx_import {
namespace {

RandomSource SourceOf(Builder& op, OnnxNode& node) { return {op, node.Find<float>("seed")}; }

Value DrawUniform(Builder& op, OnnxNode& node, DType dtype, const Shape& shape) {
  const RandomSource random = SourceOf(op, node);
  const double low = node.Float("low", 0);
  const double high = node.Float("high", 1);
  return op.Generate(dtype, shape, [&](const Index& at) {
    return random.Uniform(dtype, shape, at) * (high - low) + low;
  });
}

Value DrawNormal(Builder& op, OnnxNode& node, DType dtype, const Shape& shape) {
  const RandomSource random = SourceOf(op, node);
  return op.Generate(dtype, shape, [&](const Index& at) {
    return random.Normal(dtype, shape, at) * node.Float("scale", 1) + node.Float("mean", 0);
  });
}

template <auto kDraw>
Outputs AdaptRandom(Builder& op, OnnxNode& node) {
  const auto sizes = node.Get<std::vector<int64_t>>("shape");
  const Shape shape(sizes.begin(), sizes.end());
  op.RequireValidShape(shape);
  return kDraw(op, node, node.FindType("dtype").value_or(DType::kFloat32), shape);
}

template <auto kDraw>
Outputs AdaptRandomLike(Builder& op, OnnxNode& node) {
  const Value like = node.input(0);
  return kDraw(op, node, node.FindType("dtype").value_or(like.dtype()), like.shape());
}

Outputs AdaptBernoulli(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  return Bernoulli(op, SourceOf(op, node), x, node.FindType("dtype").value_or(x.dtype()));
}

Outputs AdaptMultinomial(Builder& op, OnnxNode& node) {
  return Multinomial(op, SourceOf(op, node), node.input(0), node.Int("sample_size", 1),
                     node.FindType("dtype").value_or(DType::kInt32));
}

Outputs AdaptDropout(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  auto infer = [&] {
    return Values{x, Full(op, node.opset() < 10 ? x.dtype() : DType::kBool, x.shape(), 1)};
  };
  if (node.opset() < 12) {
    // These versions leave it to the runtime whether it is training.
    node.Find<float>("ratio");
    node.Flag("is_test");
    return infer();
  }
  const std::optional<double> seed = node.Find<int64_t>("seed");
  if (!node.optional_input(2)) return infer();
  auto train = [&] {
    const Expr ratio = node.optional_input(1) ? SoleElement(op, node.input(1), "the ratio") : 0.5;
    const auto [result, kept] = Dropout(op, RandomSource(op, seed), x, ratio);
    return Values{result, kept};
  };
  return op.If(Ne(op.SizeOf(SoleElement(op, node.input(2), "training_mode")), 0), train, infer);
}

constexpr OnnxOperator kOperators[] = {
    {"Bernoulli", 1, AdaptBernoulli},
    {"Dropout", 3, AdaptDropout},
    {"Multinomial", 1, AdaptMultinomial},
    {"RandomNormal", 0, AdaptRandom<DrawNormal>},
    {"RandomNormalLike", 1, AdaptRandomLike<DrawNormal>},
    {"RandomUniform", 0, AdaptRandom<DrawUniform>},
    {"RandomUniformLike", 1, AdaptRandomLike<DrawUniform>},
};

const OnnxFamily kFamily("Random numbers", kOperators);

}  // namespace
}  // namespace limber::onnx_import
