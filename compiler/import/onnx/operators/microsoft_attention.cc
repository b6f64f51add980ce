#include "compiler/import/onnx/node.h"
#include "compiler/import/onnx/operators/quantized_inputs.h"
#include "compiler/import/onnx/operators/sum_onto.h"
#include "compiler/ops/attention.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/slicing.h"

namespace limber::onnx_import {
namespace {

struct ScoreSizes {
  Dim batch;
  Dim queries;
  Dim keys;
};

// Each of these three gives a bool that broadcasts to [batch, heads, queries, keys].

// The list holds where each sample's keys end, and then perhaps where they start. In its longest
// form, offsets follow the ends, which only serve ONNX Runtime's GPU kernels.
Value AdmittedByBounds(Builder& op, Value bounds, const ScoreSizes& sizes) {
  const Dim batch = sizes.batch;
  const Dim length = bounds.dim(0);
  op.Require(Eq(length, batch) || Eq(length, 2 * batch) || Eq(length, 3 * batch + 2),
             "expected a mask_index of length batch, 2 * batch or 3 * batch + 2 for a batch of ",
             batch, ", got ", length);
  const Condition has_starts = Eq(length, 2 * batch);
  return op.Generate(DType::kBool, {batch, 1, 1, sizes.keys}, [&](const Index& at) {
    auto bound = [&](Expr position) { return Cast(DType::kInt64, bounds[{position}]); };
    const Expr before_end = at[3] < bound(at[0]);
    if (has_starts.refuted() || Eq(length, batch).proved()) return before_end;
    return before_end && at[3] >= If(has_starts, bound(at[0] + batch), 0);
  });
}

// A single column treats all keys alike, so it changes nothing.
Value AdmittedByKey(Builder& op, Value mask, const ScoreSizes& sizes) {
  const Condition is_whole = Eq(mask.dim(0), sizes.batch) && Eq(mask.dim(1), sizes.keys);
  const Condition is_column =
      Eq(mask.dim(1), 1) && (Eq(mask.dim(0), sizes.batch) || Eq(mask.dim(0), 1));
  op.Require(is_whole || is_column, "expected a mask_index of shape ",
             Shape{sizes.batch, sizes.keys}, ", got ", mask.shape());
  return op.Generate(DType::kBool, {sizes.batch, 1, 1, sizes.keys}, [&](const Index& at) {
    return If(is_whole, mask[{at[0], at[3]}] > 0, Condition(true));
  });
}

Value AdmittedByPair(Builder& op, Value mask, const ScoreSizes& sizes) {
  const Shape shape = {sizes.batch, 1, sizes.queries, sizes.keys};
  RequireShape(op, "a mask_index", mask, shape.Without(1));
  return op.Generate(DType::kBool, shape, [&](const Index& at) { return mask[at.Without(1)] > 0; });
}

Value Admitted(Builder& op, Value mask_index, const ScoreSizes& sizes) {
  Expect(mask_index.dtype() == DType::kInt32, "expected an int32 mask_index, got ",
         mask_index.type());
  switch (mask_index.rank()) {
    case 1: return AdmittedByBounds(op, mask_index, sizes);
    case 2: return AdmittedByKey(op, mask_index, sizes);
    case 3: return AdmittedByPair(op, mask_index, sizes);
    default: Refuse("expected a mask_index of rank 1, 2 or 3, got ", mask_index.type());
  }
}

// Either may be absent.
struct ScoreTerms {
  Value mask_index;
  Value bias;
};

// What Attention and QAttention have in common, though at other positions.
struct SelfAttention {
  Value input;
  Value weights;
  Value bias;
  ScoreTerms terms;
  Value past;
  Axes widths;  // of the queries, keys and values; if empty, a third of the weights each
};

// What is added to the scores, if anything. A masked key gets a finite penalty, so a query whose
// keys are all masked still attends to them.
Value ScoreAddend(Builder& op, OnnxNode& node, Value query, Dim keys, const ScoreTerms& terms) {
  const float penalty = node.Float("mask_filter_value", -10000);
  if (terms.bias) {
    ExpectSameType(query, terms.bias);
    Expect(terms.bias.rank() == 4, "expected an attention_bias of rank 4, got ", terms.bias.type());
  }
  if (!terms.mask_index) return terms.bias;
  const ScoreSizes sizes = {.batch = query.dim(0), .queries = query.dim(2), .keys = keys};
  const DType dtype = ComputeType(query.dtype());
  const Value penalties = Map(
      op, Admitted(op, terms.mask_index, sizes),
      [&](Expr admitted) { return Select(admitted, 0, Cast(dtype, penalty)); }, dtype);
  if (!terms.bias) return penalties;
  return Map(op, penalties, terms.bias, [](Expr a, Expr b) { return a + Widen(b); });
}

int64_t HeadCount(OnnxNode& node) {
  const int64_t heads = node.Get<int64_t>("num_heads");
  Expect(heads > 0, "expected a positive num_heads, got ", heads);
  return heads;
}

bool IsCausal(OnnxNode& node) { return node.Int("unidirectional", 0) == 1; }

// From [batch, heads, tokens, depth] to [batch, queries, heads * depth]. The queries are the last
// of the tokens.
Value AttendByHead(Builder& op, OnnxNode& node, Value query, Value key, Value value,
                   const ScoreTerms& terms) {
  const float scale = node.Float("scale", 0);
  const Dim earlier = key.dim(2) - query.dim(2);
  const AttentionOptions options = {
      .scale = scale == 0 ? std::nullopt : std::optional<double>(scale),
      .mask = ScoreAddend(op, node, query, key.dim(2), terms),
      .causal_offset = IsCausal(node) ? std::optional(earlier) : std::nullopt};
  return MergeHeads(op, Attention(op, query, key, value, options).output);
}

// The queries, keys and values, as views of one product.
Values Project(Builder& op, const SelfAttention& given, Dim heads) {
  Expect(given.input.rank() == 3, "expected [batch, tokens, width], got ", given.input.type());
  Expect(given.weights.rank() == 2, "expected a matrix of weights, got ", given.weights.type());
  const Dim columns = given.weights.dim(1);
  if (given.bias) RequireShape(op, "a bias", given.bias, {columns});
  const Axes& widths = given.widths;
  Expect(widths.empty() || (widths.size() == 3 && widths[0] == widths[1]),
         "expected three qkv_hidden_sizes, of which the first two are equal");
  Values parts =
      Split(op, MatMulAdd(op, given.input, given.weights, given.bias), 2,
            widths.empty() ? Shape(3, columns / 3) : Shape(widths.begin(), widths.end()));
  for (Value& part : parts) part = SplitHeads(op, part, heads);
  return parts;
}

Outputs Attend(Builder& op, OnnxNode& node, const SelfAttention& given) {
  for (std::string_view feature : {"do_rotary", "past_present_share_buffer"}) {
    Expect(!node.Flag(feature), "attribute '", feature, "' is not supported");
  }
  const Values projected = Project(op, given, HeadCount(node));
  const Value query = projected[0];
  Value key = projected[1];
  Value value = projected[2];
  if (const Value past = given.past) {
    Expect(past.rank() == 5, "expected a past of rank 5, got ", past.type());
    const Shape shape = key.shape().With(2, past.dim(3));
    RequireShape(op, "a past", past, shape.Inserting(0, 2));
    auto appended = [&](int half, Value fresh) {
      const Value old = op.Generate(past.dtype(), shape,
                                    [&](const Index& at) { return past[at.Inserting(0, half)]; });
      return Concat(op, {old, fresh}, 2);
    };
    key = appended(0, key);
    value = appended(1, value);
  }
  const Value output = AttendByHead(op, node, query, key, value, given.terms);
  if (!node.has_output(1)) return output;
  return {output, Concat(op, {Unsqueeze(op, key, {0}), Unsqueeze(op, value, {0})}, 0)};
}

Outputs AdaptAttention(Builder& op, OnnxNode& node) {
  Expect(!node.optional_input(6), "input 'past_sequence_length' is not supported");
  node.Find<int64_t>("rotary_embedding_dim");  // means nothing without do_rotary
  return Attend(op, node,
                {.input = node.input(0),
                 .weights = node.input(1),
                 .bias = node.optional_input(2),
                 .terms = {.mask_index = node.optional_input(3), .bias = node.optional_input(5)},
                 .past = node.optional_input(4),
                 .widths = node.Ints("qkv_hidden_sizes", {})});
}

Outputs AdaptQAttention(Builder& op, OnnxNode& node) {
  const Value weights = node.input(1);
  const Quantization of_input = PerTensor(op, node, {.scale = 3, .zero_point = 6});
  const Quantization of_weights =
      PerColumn(op, node, {.scale = 4, .zero_point = 7}, weights.shape());
  return Attend(op, node,
                {.input = DequantizeBytes(op, node.input(0), of_input),
                 .weights = DequantizeBytes(op, weights, of_weights),
                 .bias = node.input(2),
                 .terms = {.mask_index = node.optional_input(5)},
                 .past = node.optional_input(8)});
}

// One of the parts of [batch, tokens, heads, parts, depth], as [batch, tokens, heads * depth].
Value Unpacked(Builder& op, Value packed, int part, int parts) {
  op.Require(Eq(packed.dim(3), parts), "expected ", parts, " packed parts on axis 3, got ",
             packed.shape());
  return Reshape(op, SliceAt(op, packed, 3, part),
                 {packed.dim(0), packed.dim(1), packed.dim(2) * packed.dim(4)});
}

// MultiHeadAttention's queries, keys and values, with their bias and by head. Keys and values that
// come by head have their bias already.
Values GivenHeads(Builder& op, OnnxNode& node) {
  Values parts = {node.input(0), node.optional_input(1), node.optional_input(2)};
  if (parts[0].rank() == 5 && !parts[1] && !parts[2]) {
    for (int i : {0, 1, 2}) parts[i] = Unpacked(op, node.input(0), i, 3);
  } else if (node.input(1).rank() == 5 && !parts[2]) {
    for (int i : {0, 1}) parts[1 + i] = Unpacked(op, node.input(1), i, 2);
  }
  Expect(parts[0].rank() == 3 && parts[2] && parts[1].rank() == parts[2].rank(),
         "expected queries of rank 3, and keys and values of one rank");

  const int64_t heads = HeadCount(node);
  Shape widths;
  for (Value part : parts) widths.push_back(part.dim(-1) * (part.rank() == 4 ? heads : 1));
  Values biases(parts.size());
  if (const Value bias = node.optional_input(3)) {
    Expect(bias.rank() == 1, "expected a list for the bias, got ", bias.type());
    biases = Split(op, bias, 0, widths);
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    Value& part = parts[i];
    if (part.rank() == 4) {
      RequireShape(op, "keys or values", part, part.shape().With(1, heads));
    } else {
      part = SplitHeads(op, Convert(op, SumOnto(op, part, {biases[i]}), part.dtype()), heads);
    }
  }
  return parts;
}

Outputs AdaptMultiHeadAttention(Builder& op, OnnxNode& node) {
  Expect(!node.optional_input(8) && !node.optional_input(9),
         "inputs 'past_sequence_length' and 'cache_indirection' are not supported");
  const Values given = GivenHeads(op, node);
  const Value query = given[0];
  Value key = given[1];
  Value value = given[2];
  if (IsCausal(node)) {
    // Otherwise ONNX Runtime aligns the last query with the last key, and the rest with the first.
    op.Require(Eq(query.dim(2), key.dim(2)) || query.dim(2) <= 1,
               "expected one query, or one for each new key, with 'unidirectional', got ",
               query.dim(2), " for ", key.dim(2));
  }
  if (node.optional_input(6) || node.optional_input(7)) {
    key = Concat(op, {node.input(6), key}, 2);
    value = Concat(op, {node.input(7), value}, 2);
  }
  const ScoreTerms terms = {.mask_index = node.optional_input(4), .bias = node.optional_input(5)};
  return {AttendByHead(op, node, query, key, value, terms), key, value};
}

constexpr OnnxOperator kOperators[] = {
    {"Attention", 7, AdaptAttention},
    {"MultiHeadAttention", 10, AdaptMultiHeadAttention},
    {"QAttention", 9, AdaptQAttention},
};

const OnnxFamily kFamily("Attention", kOperators, kMicrosoftDomain);

}  // namespace
}  // namespace limber::onnx_import
