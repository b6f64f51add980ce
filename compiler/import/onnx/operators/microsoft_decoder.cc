#include "compiler/import/onnx/node.h"
#include "compiler/ops/attention.h"
#include "compiler/ops/bounds.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/kv_cache.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/slicing.h"

namespace limber::onnx_import {
namespace {

// [1, tokens]: positions that count on from the first of `position_ids`.
Value CountingFromFirst(Builder& op, Value position_ids, Dim tokens) {
  return op.Generate(DType::kInt64, {1, tokens}, [&](const Index& at) {
    return Cast(DType::kInt64, position_ids[Index(position_ids.rank(), 0)]) + at[1];
  });
}

Outputs AdaptRotaryEmbedding(Builder& op, OnnxNode& node) {
  node.Find<float>("scale");  // which no kernel applies
  Expect(!node.Flag("is_packed_batching"), "attribute 'is_packed_batching' is not supported");
  const Value given = node.input(0);
  const Dim columns = node.input(2).dim(-1);
  const int64_t rotated = node.Int("rotary_embedding_dim", 0);
  const int64_t heads = node.Int("num_heads", 0);
  Expect(rotated % 2 == 0, "expected an even rotary_embedding_dim, got ", rotated);
  Expect(rotated == 0 || heads > 0, "expected num_heads with a rotary_embedding_dim");
  // Without a rotary_embedding_dim, it is the tables that say how deep a head is.
  const Value x = given.rank() != 3 ? given
                  : rotated != 0    ? SplitHeads(op, given, heads)
                                    : SplitHeads(op, given, given.dim(2) / (2 * columns));
  Expect(x.rank() == 4, "expected an input of rank 3 or 4, got ", x.type());
  const Dim pairs = rotated != 0 ? Dim(rotated / 2) : x.dim(3) / 2;

  Value positions = node.input(1);
  if (positions.rank() < 2) {
    RequireShape(op, "position_ids", positions, Shape(positions.rank(), 1));
    positions = CountingFromFirst(op, positions, x.dim(2));
  } else {
    RequireShape(op, "position_ids", positions, {x.dim(0), x.dim(2)});
  }
  const Value cosines = RowsAtPositions(op, node.input(2), positions);
  const Value sines = RowsAtPositions(op, node.input(3), positions);
  const Value result = RotatePairs(op, x, cosines, sines, pairs, node.Flag("interleaved"));
  return given.rank() == 3 ? MergeHeads(op, result) : result;
}

enum GroupQueryInput : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,  // seqlens_k
  kTotalLength,
  kCosines,
  kSines,
  kPositionIds,
  kBias,
  kHeadSink,
  kKeyScale,
  kValueScale,
  kQueryNorm,
  kKeyNorm,
  kQueryLengths,
  kGroupQueryInputs,
};

// Each is [batch, heads, tokens, depth].
struct Heads {
  Value query;
  Value key;
  Value value;
};

// How far each sequence has come, once this step's tokens are added.
struct Progress {
  Dim tokens;  // of this step, padding included
  Dim total;   // the same with those of the steps before
  // A first prompt may be padded on the right. In any other step, all of the tokens count.
  Condition is_first_prompt;
  Value counts;  // int64 [batch]: the tokens that are not padding
  Bounds count;
  Value starts;  // int64 [batch]: the position of this step's first token
  Bounds start;
};

// The keys and values that a step attends to, and the caches that it leaves.
struct Context {
  Value key;
  Value value;
  Value starts;  // as in Progress, but among these keys
  Value counts;
  Value present_key;
  Value present_value;
};

void RefuseQuantizedCache(OnnxNode& node) {
  const bool has_types = node.Find<std::string>("k_quant_type").value_or("NONE") != "NONE" ||
                         node.Find<std::string>("v_quant_type").value_or("NONE") != "NONE";
  Expect(!has_types && node.Int("kv_cache_bit_width", 0) == 0 && !node.optional_input(kKeyScale) &&
             !node.optional_input(kValueScale),
         "a quantised KV cache is not supported");
}

Heads ByHead(Builder& op, OnnxNode& node) {
  const int64_t heads = node.Get<int64_t>("num_heads");
  const int64_t shared = node.Get<int64_t>("kv_num_heads");
  Expect(heads > 0 && shared > 0 && heads % shared == 0,
         "expected a num_heads that is a positive multiple of kv_num_heads, got ", heads, " and ",
         shared);
  if (!node.optional_input(kKey) && !node.optional_input(kValue)) {
    const Value packed = SplitHeads(op, node.input(kQuery), heads + 2 * Dim(shared));
    const Values parts = Split(op, packed, 1, {heads, shared, shared});
    return {parts[0], parts[1], parts[2]};
  }
  const Value query = SplitHeads(op, node.input(kQuery), heads);
  auto split = [&](std::string_view name, Value x) {
    RequireShape(op, name, x, {query.dim(0), query.dim(2), shared * query.dim(3)});
    return SplitHeads(op, x, shared);
  };
  return {query, split("a key", node.input(kKey)), split("a value", node.input(kValue))};
}

Heads WithNorms(Builder& op, OnnxNode& node, const Heads& heads) {
  const float epsilon = node.Float("qk_norm_epsilon", 1e-6F);
  const float of_query = node.Float("q_norm_epsilon", epsilon);
  const float of_key = node.Float("k_norm_epsilon", epsilon);
  if (!node.optional_input(kQueryNorm) && !node.optional_input(kKeyNorm)) return heads;
  return {RmsNorm(op, heads.query, -1, node.input(kQueryNorm), of_query, heads.query.dtype()),
          RmsNorm(op, heads.key, -1, node.input(kKeyNorm), of_key, heads.key.dtype()), heads.value};
}

Progress ProgressOf(Builder& op, OnnxNode& node, Value query) {
  Expect(!node.optional_input(kQueryLengths), "input 'query_seqlens' is not supported");
  const Dim tokens = query.dim(2);
  const Dim total = op.SizeOf(SoleElement(op, node.input(kTotalLength), "total_sequence_length"));
  op.Require(total >= tokens, "expected a total_sequence_length of at least the ", tokens,
             " new tokens, got ", total);
  const Condition is_first_prompt = Eq(total, tokens);

  const Value given = node.input(kLastPositions);
  op.Require(Eq(given.count(), query.dim(0)), "expected seqlens_k for a batch of ", query.dim(0),
             ", got shape ", given.shape());
  const Bounds last = ReadBounds(op, given);
  const Bounds count = {last.least + 1, last.greatest + 1};
  op.Require(count.least >= Select(is_first_prompt, Min(tokens, 1), tokens), "a seqlens_k of ",
             last.least, " is too small for ", tokens, " new tokens");
  const Value counts = Map(
      op, Reshape(op, given, {query.dim(0)}),
      [](Expr position) { return Cast(DType::kInt64, position) + 1; }, DType::kInt64);
  auto start_for = [&](auto end) { return Select(is_first_prompt, 0, end - tokens); };
  return {.tokens = tokens,
          .total = total,
          .is_first_prompt = is_first_prompt,
          .counts = counts,
          .count = count,
          .starts = Map(op, counts, start_for),
          .start = {start_for(count.least), start_for(count.greatest)}};
}

// The rows of a table of cosines or sines for this step's tokens.
Value RotaryRows(Builder& op, OnnxNode& node, Value table, const Progress& progress) {
  const Shape shape = {progress.starts.dim(0), progress.tokens};
  if (const Value ids = node.optional_input(kPositionIds)) {
    op.Require(Eq(ids.dim(0), shape[0]) && ids.dim(1) >= shape[1],
               "expected position_ids of shape ", shape, ", got ", ids.shape());
    return RowsAtPositions(op, table, op.Generate(DType::kInt64, shape, [&](const Index& at) {
      return Select(progress.is_first_prompt, ids[{0, 0}] + at[1], ids[at]);
    }));
  }
  Expect(table.rank() == 2, "expected a table with a row for each position, got ", table.type());
  const Dim end = progress.start.greatest + progress.tokens;
  op.Require(end <= table.dim(0), "expected at most ", table.dim(0),
             " tokens, one for each row of cos_cache and sin_cache, got ", end);
  return op.Generate(table.dtype(), shape.Then({table.dim(1)}), [&](const Index& at) {
    return table[{progress.starts[{at[0]}] + at[1], at[2]}];
  });
}

Heads Rotated(Builder& op, OnnxNode& node, const Heads& heads, const Progress& progress) {
  const bool interleaved = node.Flag("rotary_interleaved");
  if (!node.Flag("do_rotary")) return heads;
  const Value cosines = RotaryRows(op, node, node.input(kCosines), progress);
  const Value sines = RotaryRows(op, node, node.input(kSines), progress);
  auto rotate = [&](Value x) {
    return RotatePairs(op, x, cosines, sines, cosines.dim(-1), interleaved);
  };
  if (node.optional_input(kKey)) return {rotate(heads.query), rotate(heads.key), heads.value};
  // Packed, they lie side by side, and one kernel rotates both.
  const Values both = Split(op, rotate(Concat(op, {heads.query, heads.key}, 1)), 1,
                            {heads.query.dim(1), heads.key.dim(1)});
  return {both[0], both[1], heads.value};
}

// The past keys and values, which are empty if the node has none.
std::pair<Value, Value> PastOf(Builder& op, OnnxNode& node, const Heads& heads) {
  if (!node.optional_input(kPastKey) && !node.optional_input(kPastValue))
    return {Narrow(op, heads.key, 2, 0, 0), Narrow(op, heads.value, 2, 0, 0)};
  const Value key = node.input(kPastKey);
  const Value value = node.input(kPastValue);
  RequireShape(op, "a past_value", value, key.shape());
  return {key, value};
}

// The past may be longer than what counts of it: a sequence may be padded, or the cache a buffer of
// fixed size.
Context WholeContext(Builder& op, OnnxNode& node, const Heads& heads, const Progress& progress) {
  const auto [past_key, past_value] = PastOf(op, node, heads);
  const Dim capacity = past_key.dim(2);
  op.Require(progress.start.greatest <= capacity, "a seqlens_k of ", progress.count.greatest - 1,
             " needs a past of ", progress.start.greatest, " tokens, but it has ", capacity);
  op.Require(progress.count.greatest <= Max(progress.total, capacity), "a seqlens_k of ",
             progress.count.greatest - 1, " is too large for a total_sequence_length of ",
             progress.total);
  auto append = [&](Value past, Value fresh) {
    const Dim length = Max(progress.total, past.dim(2));
    op.RequireValidShape(fresh.shape().With(2, length));
    return AppendToCache(op, past, fresh, {progress.starts, progress.start.least, length});
  };
  const Value key = append(past_key, heads.key);
  const Value value = append(past_value, heads.value);
  const Dim seen = Max(progress.count.greatest, 0);
  return {.key = Narrow(op, key, 2, 0, seen),
          .value = Narrow(op, value, 2, 0, seen),
          .starts = progress.starts,
          .counts = progress.counts,
          .present_key = key,
          .present_value = value};
}

// The cache keeps its size, and holds the latest tokens from its start. When it overflows, it drops
// all but the window.
Context WindowedContext(Builder& op, OnnxNode& node, const Heads& heads, const Progress& progress,
                        int64_t window) {
  Expect(!node.optional_input(kBias),
         "an attention_bias with 'sliding_window_cache' is not supported");
  const auto [past_key, past_value] = PastOf(op, node, heads);
  const Dim capacity = past_key.dim(2);
  op.Require(Condition(window > 0) && capacity >= window,
             "expected a past that holds the local_window_size of ", window,
             " with 'sliding_window_cache', got shape ", past_key.shape());
  op.Require(progress.count.least >= progress.tokens,
             "expected no padding with 'sliding_window_cache', got a seqlens_k of ",
             progress.count.least - 1, " for ", progress.tokens, " new tokens");
  auto resident = [&](Expr count) {
    const Dim dropped_at_once = capacity - window + 1;
    return Select(count <= capacity, count,
                  window + Max(count - capacity - 1, 0) % dropped_at_once);
  };
  const Value starts = Map(op, progress.starts, resident);
  const Value counts = Map(op, starts, [&](Expr start) { return start + progress.tokens; });
  const Value remaining =
      Map(op, progress.starts, [&](Expr start) { return resident(start + progress.tokens); });
  const CachePlaces places = {starts, 0, capacity + progress.tokens};
  const Value key = AppendToCache(op, past_key, heads.key, places);
  const Value value = AppendToCache(op, past_value, heads.value, places);
  const Value dropped = Map(op, counts, remaining, [](Expr all, Expr kept) { return all - kept; });
  return {.key = key,
          .value = value,
          .starts = starts,
          .counts = counts,
          .present_key = CompactCache(op, key, dropped, remaining, capacity),
          .present_value = CompactCache(op, value, dropped, remaining, capacity)};
}

Value BiasOf(Builder& op, OnnxNode& node, Dim keys) {
  const Value bias = node.optional_input(kBias);
  if (!bias) return bias;
  ExpectSameType(node.input(kQuery), bias);
  Expect(bias.rank() == 4, "expected an attention_bias of rank 4, got ", bias.type());
  op.Require(bias.dim(3) >= keys, "expected an attention_bias for ", keys, " keys, got shape ",
             bias.shape());
  return Narrow(op, bias, 3, 0, keys);
}

Value SinksOf(Builder& op, OnnxNode& node, Value query) {
  const bool is_smooth = node.Int("smooth_softmax", 0) == 1;
  if (const Value sinks = node.optional_input(kHeadSink)) return sinks;
  return is_smooth ? Full(op, query.dtype(), {query.dim(1)}, 0) : Value();
}

Outputs AdaptGroupQueryAttention(Builder& op, OnnxNode& node) {
  RefuseQuantizedCache(node);
  Expect(node.Int("qk_output", 0) == 0, "attribute 'qk_output' is not supported");
  const int64_t window = node.Int("local_window_size", -1);
  const bool is_causal = node.Flag("causal", true);
  Expect(window == -1 || (window > 0 && is_causal),
         "expected a local_window_size of -1, or a positive one with 'causal', got ", window);

  const Heads given = WithNorms(op, node, ByHead(op, node));
  const Progress progress = ProgressOf(op, node, given.query);
  const Heads heads = Rotated(op, node, given, progress);
  const Context context = node.Flag("sliding_window_cache")
                              ? WindowedContext(op, node, heads, progress, window)
                              : WholeContext(op, node, heads, progress);

  // Gives the value of `bound` for each query, from one past the query's own place among the keys.
  auto for_each_query = [&](auto bound) {
    return op.Generate(DType::kInt64, {heads.query.dim(0), progress.tokens}, [&](const Index& at) {
      return bound(context.starts[{at[0]}] + at[1] + 1, context.counts[{at[0]}]);
    });
  };
  const float scale = node.Float("scale", 0);
  const AttentionOptions options = {
      .scale = scale == 0 ? std::nullopt : std::optional<double>(scale),
      .mask = BiasOf(op, node, context.key.dim(2)),
      .first_keys =
          window > 0 ? for_each_query([&](Expr next, Expr) { return next - window; }) : Value(),
      .key_ends = for_each_query(
          [&](Expr next, Expr count) { return is_causal ? Min(next, count) : count; }),
      .softcap = node.Float("softcap", 0),
      .sinks = SinksOf(op, node, heads.query)};
  return {MergeHeads(op, Attention(op, heads.query, context.key, context.value, options).output),
          context.present_key, context.present_value};
}

constexpr OnnxOperator kOperators[] = {
    {"GroupQueryAttention", kGroupQueryInputs, AdaptGroupQueryAttention},
    {"RotaryEmbedding", 4, AdaptRotaryEmbedding},
};

const OnnxFamily kFamily("Decoders", kOperators, kMicrosoftDomain);

}  // namespace
}  // namespace limber::onnx_import
