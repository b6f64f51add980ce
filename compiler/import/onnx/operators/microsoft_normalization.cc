#include "compiler/import/onnx/node.h"
#include "compiler/import/onnx/operators/arguments.h"
#include "compiler/import/onnx/operators/channels_last.h"
#include "compiler/import/onnx/operators/quantized_inputs.h"
#include "compiler/import/onnx/operators/sum_onto.h"
#include "compiler/ops/activation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/normalization.h"

namespace limber::onnx_import {
namespace {

double Epsilon(OnnxNode& node) { return node.Float("epsilon", 1e-12F); }

Normalized NormalizeRows(Builder& op, OnnxNode& node, Value x, Value gamma, Value beta) {
  return LayerNorm(op, x, -1, gamma, beta, Epsilon(node));
}

Outputs AdaptSkipLayerNormalization(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const Value sum = SumOnto(op, x, {node.optional_input(4), node.input(1)});
  const Normalized normalized = NormalizeRows(op, node, sum, node.input(2), node.optional_input(3));
  return {Convert(op, normalized.result, x.dtype()), normalized.mean, normalized.inverse_deviation,
          Convert(op, sum, x.dtype())};
}

// Outputs 1 and 2 are for training.
Outputs AdaptSkipSimplifiedLayerNormalization(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const Value sum = SumOnto(op, x, {node.optional_input(3), node.input(1)});
  return {RmsNorm(op, sum, -1, node.input(2), Epsilon(node), x.dtype()), Value(), Value(),
          Convert(op, sum, x.dtype())};
}

// `x` is in the node's layout, and so is the result.
Value NormalizeGroups(Builder& op, OnnxNode& node, Value x) {
  const bool channels_last = node.Flag("channels_last", true);
  Value y = GroupNorm(op, channels_last ? FromChannelsLast(op, x) : x, node.Get<int64_t>("groups"),
                      node.input(1), node.input(2), node.Float("epsilon", 1e-5F));
  const int64_t activation = node.Get<int64_t>("activation");
  Expect(activation == 0 || activation == 1, "expected an 'activation' of 0 or 1, got ",
         activation);
  if (activation == 1) y = Map(op, y, [](Expr element) { return Swish(element); });
  return Convert(op, channels_last ? ToChannelsLast(op, y) : y, node.input(0).dtype());
}

Outputs AdaptGroupNorm(Builder& op, OnnxNode& node) {
  return NormalizeGroups(op, node, Images(node));
}

Outputs AdaptSkipGroupNorm(Builder& op, OnnxNode& node) {
  Expect(node.Flag("channels_last", true), "a 'channels_last' of 0 is not supported");
  const Value x = Images(node);
  const Value given = node.input(3);
  const Value skip = given.rank() == 2 ? Unsqueeze(op, given, {1, 2}) : given;
  const Value sum = SumOnto(op, x, {skip, node.optional_input(4)});
  return {NormalizeGroups(op, node, sum), Convert(op, sum, x.dtype())};
}

// The inputs that EmbedLayerNormalization and its quantised form share.
enum EmbedInput : uint8_t {
  kTokenIds,
  kSegmentIds,
  kWordTable,
  kPositionTable,
  kSegmentTable,
  kGamma,
  kBeta,
  kMask,
};

// The number of ones in each row of the mask, or zeros without a mask.
Value CountTokens(Builder& op, Value mask, const Shape& shape) {
  if (!mask) return Full(op, DType::kInt32, {shape[0]}, 0);
  RequireShape(op, "a mask", mask, shape);
  return op.Generate(DType::kInt32, {shape[0]}, [&](const Index& at) {
    return Reduce(Op::kAdd, shape[1],
                  [&](Expr token) { return Cast(DType::kInt32, Eq(mask[{at[0], token}], 1)); });
  });
}

// `to_real` is given only the rows that are read, so that a quantised table stays small.
Outputs Embed(Builder& op, OnnxNode& node, Value position_ids,
              absl::FunctionRef<Value(EmbedInput source, Value elements)> to_real) {
  const Value ids = node.input(kTokenIds);
  Expect(ids.rank() == 2, "expected input_ids of [batch, tokens], got ", ids.type());
  auto table = [&](EmbedInput input) {
    const Value matrix = node.input(input);
    Expect(matrix.rank() == 2, "expected a table of rank 2, got ", matrix.type());
    return matrix;
  };
  auto look_up = [&](EmbedInput input, Value indices) {
    return to_real(input, Gather(op, table(input), indices, 0));
  };
  auto first_positions = [&] {
    const Value all = table(kPositionTable);
    op.Require(ids.dim(1) <= all.dim(0), "expected at most ", all.dim(0),
               " tokens, one for each position embedding, got ", ids.dim(1));
    return to_real(kPositionTable, Narrow(op, all, 0, 0, ids.dim(1)));
  };

  const Value words = look_up(kWordTable, ids);
  Values terms = {position_ids ? look_up(kPositionTable, position_ids) : first_positions()};
  if (node.optional_input(kSegmentIds) || node.optional_input(kSegmentTable)) {
    const Value segment_ids = InShape(op, "segment_ids", node.input(kSegmentIds), ids.shape());
    terms.push_back(look_up(kSegmentTable, segment_ids));
  }
  const Value sum = SumOnto(op, words, terms);
  const Value gamma = to_real(kGamma, node.input(kGamma));
  const Value beta = to_real(kBeta, node.input(kBeta));
  return {Convert(op, NormalizeRows(op, node, sum, gamma, beta).result, words.dtype()),
          CountTokens(op, node.optional_input(kMask), ids.shape()),
          Convert(op, sum, words.dtype())};
}

Outputs AdaptEmbedLayerNormalization(Builder& op, OnnxNode& node) {
  node.Find<int64_t>("mask_index_type");  // only says whether the second output is wanted
  return Embed(op, node, node.optional_input(8), [](EmbedInput, Value real) { return real; });
}

Outputs AdaptQEmbedLayerNormalization(Builder& op, OnnxNode& node) {
  // The five scales and then the five zero points are in the order of what they describe.
  constexpr size_t kFirstScale = 8;
  constexpr size_t kFirstZeroPoint = 13;
  return Embed(op, node, /*position_ids=*/{}, [&](EmbedInput source, Value levels) {
    const size_t offset = source - kWordTable;
    return DequantizeBytes(
        op, levels,
        PerTensor(op, node,
                  {.scale = kFirstScale + offset, .zero_point = kFirstZeroPoint + offset}));
  });
}

constexpr OnnxOperator kOperators[] = {
    {"EmbedLayerNormalization", 9, AdaptEmbedLayerNormalization},
    {"GroupNorm", 3, AdaptGroupNorm},
    {"QEmbedLayerNormalization", 18, AdaptQEmbedLayerNormalization},
    {"SkipGroupNorm", 5, AdaptSkipGroupNorm},
    {"SkipLayerNormalization", 5, AdaptSkipLayerNormalization},
    {"SkipSimplifiedLayerNormalization", 4, AdaptSkipSimplifiedLayerNormalization},
};

const OnnxFamily kFamily("Normalisation", kOperators, kMicrosoftDomain);

}  // namespace
}  // namespace limber::onnx_import
