#include "compiler/ops/attention.h"

#include "compiler/import/onnx/node.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"

namespace limber::onnx_import {
namespace {

// An input of rank 3 has its heads side by side, and an attribute says how many they are.
Value WithHeads(Builder& op, OnnxNode& node, int input, std::string_view attribute) {
  const Value x = node.input(input);
  if (x.rank() == 3) return SplitHeads(op, x, node.Get<int64_t>(attribute));
  node.Find<int64_t>(attribute);  // the shape says it already
  return x;
}

Value LikeFirstInput(Builder& op, OnnxNode& node, Value result) {
  return node.input(0).rank() == 3 ? MergeHeads(op, result) : result;
}

// From opset 24, a mask may stop short of the last keys, and then excludes them.
Value PaddedMask(Builder& op, OnnxNode& node, Dim keys) {
  const Value mask = node.optional_input(3);
  if (!mask || node.opset() < 24 || mask.rank() == 0) return mask;
  op.Require(mask.dim(-1) <= keys, "expected a mask for at most ", keys, " keys, got shape ",
             mask.shape());
  return op.Generate(mask.dtype(), mask.shape().With(-1, keys), [&](const Index& at) {
    return If(at[-1] < mask.dim(-1), mask[at], Lowest(mask.dtype()));
  });
}

Outputs AdaptAttention(Builder& op, OnnxNode& node) {
  const Value query = WithHeads(op, node, 0, "q_num_heads");
  Value key = WithHeads(op, node, 1, "kv_num_heads");
  Value value = WithHeads(op, node, 2, "kv_num_heads");
  Dim past = 0;
  if (node.optional_input(4) || node.optional_input(5)) {
    past = node.input(4).dim(2);
    key = Concat(op, {node.input(4), key}, 2);
    value = Concat(op, {node.input(5), value}, 2);
  }
  const AttentionResult result =
      Attention(op, query, key, value,
                {.scale = node.Find<float>("scale"),
                 .mask = PaddedMask(op, node, key.dim(2)),
                 .causal_offset = node.Flag("is_causal") ? std::optional(past) : std::nullopt,
                 .key_counts = node.optional_input(6),
                 .softcap = node.Float("softcap", 0),
                 .softmax_in_float64 = node.FindType("softmax_precision") == DType::kFloat64});

  // The specification numbers masking before capping, and ONNX Runtime after it.
  const Value first_step = node.Float("softcap", 0) > 0 ? result.capped : result.masked;
  const Values stages = {result.scaled, first_step, result.masked, result.weights};
  const int64_t stage = node.Int("qk_matmul_output_mode", 0);
  Expect(stage >= 0 && stage < stages.size(), "expected a qk_matmul_output_mode from 0 to 3, got ",
         stage);
  return {LikeFirstInput(op, node, result.output), key, value,
          Convert(op, stages[stage], query.dtype())};
}

Outputs AdaptRotaryEmbedding(Builder& op, OnnxNode& node) {
  const Value x = WithHeads(op, node, 0, "num_heads");
  const int64_t given = node.Int("rotary_embedding_dim", 0);
  const Dim rotated = given == 0 ? x.dim(-1) : given;
  op.Require(Eq(rotated % 2, 0), "expected an even number of elements to rotate, got ", rotated);
  auto table = [&](int input) {
    const Value positions = node.optional_input(3);
    return positions ? RowsAtPositions(op, node.input(input), positions) : node.input(input);
  };
  const Value cosines = table(1);
  const Value sines = table(2);
  return LikeFirstInput(op, node,
                        RotatePairs(op, x, cosines, sines, rotated / 2, node.Flag("interleaved")));
}

constexpr OnnxOperator kOperators[] = {
    {"Attention", 7, AdaptAttention},
    {"RotaryEmbedding", 4, AdaptRotaryEmbedding},
};

const OnnxFamily kFamily("Attention", kOperators);

}  // namespace
}  // namespace limber::onnx_import
