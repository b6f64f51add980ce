#include "compiler/import/onnx/node.h"
#include "compiler/import/onnx/operators/quantized_inputs.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/normalization.h"

namespace limber::onnx_import {
namespace {

// The sum has the shape of the first term, and its ComputeType. Later terms may be absent.
Value SumOnto(Builder& op, Value first, const Values& terms) {
  ExpectFloat(first);
  for (Value term : terms) {
    if (!term) continue;
    ExpectSameType(first, term);
    RequireBroadcastsTo(op, term, first.shape());
  }
  return op.Generate(ComputeType(first.dtype()), first.shape(), [&](const Index& at) {
    Expr sum = Widen(first[at]);
    for (Value term : terms) {
      if (term) sum = sum + Widen(Broadcasted(term, first.shape(), at));
    }
    return sum;
  });
}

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
    const Value given = node.input(kSegmentIds);
    RequireShape(op, "segment_ids", given, ids.shape());
    // In the sizes of `ids`, so that the sum provably broadcasts nothing.
    const Value segment_ids =
        op.Generate(given.dtype(), ids.shape(), [&](const Index& at) { return given[at]; });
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
    {"QEmbedLayerNormalization", 18, AdaptQEmbedLayerNormalization},
    {"SkipLayerNormalization", 5, AdaptSkipLayerNormalization},
    {"SkipSimplifiedLayerNormalization", 4, AdaptSkipSimplifiedLayerNormalization},
};

const OnnxFamily kFamily("Normalisation", kOperators, kMicrosoftDomain);

}  // namespace
}  // namespace limber::onnx_import
