#include "compiler/ops/attention.h"

#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/kernel.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/activation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduce.h"

namespace limber::keras_import {
namespace {

constexpr int64_t kAny = LayerConfig::kAny;

// What Keras's fused attention adds to the score of an excluded key. It absorbs any score, so a
// query that is left no key attends to all of them equally.
constexpr double kExcluded = -0.7 * 3.38953e38;

// Either may be absent.
Value Both(Builder& op, Value a, Value b) {
  if (!b) return a;
  b = As(op, b, DType::kBool);
  return a ? Map(op, a, b, [](Expr x, Expr y) { return x && y; }) : b;
}

Value AsPenalty(Builder& op, Value mask) {
  auto penalty = [](Expr kept) { return Select(kept, Cast(DType::kFloat32, 0), kExcluded); };
  return Map(op, mask, penalty, DType::kFloat32);
}

// [1, queries, keys]
Value MaskOfPositions(Builder& op, Value query, Value key,
                      absl::FunctionRef<Expr(Expr query, Expr key)> admits) {
  return op.Generate(DType::kBool, {1, query.dim(1), key.dim(1)},
                     [&](const Index& at) { return admits(at[1], at[2]); });
}

Value CausalMask(Builder& op, Value query, Value key) {
  return MaskOfPositions(op, query, key, [](Expr q, Expr k) { return k <= q; });
}

// An EinsumDense from the last axes of its input, which are `read`, to new ones.
class Projection {
 public:
  Projection(LayerConfig& config, std::string_view name, const Shape& read, const Shape& written)
      : consumed_(read.rank()),
        written_(written),
        // Where the class has a property of that name, Keras saves through it.
        kernel_(config, {.attribute = absl::StrCat(config.HasVariable(name) ? "" : "_", name),
                         .shape = read.Then(written),
                         .columns = AxisRange(consumed_, consumed_ + written.rank()),
                         .has_bias = config.Bool("use_bias", true)}) {
    if (written_ == Shape{kAny}) written_ = {kernel_.weights().dim(-1)};
  }

  Value operator()(Builder& op, Value input) const {
    const Shape leading = input.shape().Before(-consumed_);
    const Dim columns = Product(written_);
    const Value weights = kernel_.weights();
    const Value matrix = Reshape(op, weights, {weights.count() / columns, columns});
    const Value rows = Reshape(op, input, leading.Then({Product(input.shape().From(-consumed_))}));
    const Value product =
        kernel_.Product(op, rows, {-1}, [&](Value x) { return MatMul(op, x, matrix); });
    const Value bias = kernel_.bias() ? Reshape(op, kernel_.bias(), {columns}) : Value();
    return Reshape(op, AddBias(op, product, bias), leading.Then(written_));
  }

 private:
  int consumed_;
  Shape written_;
  Kernel kernel_;
};

// MultiHeadAttention, and GroupedQueryAttention if `is_grouped`.
class HeadedAttention {
 public:
  HeadedAttention(LayerConfig& config, bool is_grouped)
      : is_grouped_(is_grouped),
        has_dropout_(config.Real("dropout", 0) > 0),
        window_(config.Positive("sliding_window", 0)),
        axes_(config.Ints("attention_axes")) {
    config.Ignore({"flash_attention"});
    const int64_t heads = config.Positive(is_grouped ? "num_query_heads" : "num_heads");
    const int64_t key_heads = config.Positive("num_key_value_heads", heads);
    const int64_t depth = config.Positive(is_grouped ? "head_dim" : "key_dim");
    const int64_t value_depth = config.Positive("value_dim", depth);
    query_ = Projection(config, "query_dense", {kAny}, {heads, depth});
    key_ = Projection(config, "key_dense", {kAny}, {key_heads, depth});
    value_ = Projection(config, "value_dense", {kAny}, {key_heads, value_depth});
    output_ =
        Projection(config, "output_dense", {heads, value_depth},
                   config.Has("output_shape") ? ToShape(config.Ints("output_shape")) : Shape{kAny});
    if (config.Bool("use_gate", false)) {
      gate_ = Projection(config, "gate_dense", {kAny}, {heads, value_depth});
    }
  }

  Tensors operator()(Builder& op, LayerCall& call) const {
    const Tensor query = call.tensor(0, "query");
    const Tensor value = call.tensor(1, "value");
    const Tensor key = call.tensor(2, "key");
    const Value output_mask = query.mask();
    Value mask = CombineMasks(op, call, query, value, key);
    if (!is_grouped_) {
      // Keras takes the masks off the very inputs, so later layers no longer see them there.
      for (const Tensor& input : {query, value, key}) input.set_mask({});
    }
    const bool gives_scores = call.flag(7, "return_attention_scores");
    AttentionOptions options;
    if (call.flag(9, "use_causal_mask")) {
      if (mask) {
        mask = Both(op, mask, CausalMask(op, query.value(), value.value()));
      } else {
        options.causal_offset = 0;
      }
    }

    const Value queries = query_(op, query.value());
    const Value keys = key_(op, key.value() ? key.value() : value.value());
    const Value values = value_(op, value.value());
    Expect(keys.rank() == queries.rank() && values.rank() == queries.rank(),
           "expected a query, a value and a key of one rank");
    // Batch axes, the heads, the axes attended over, and the depth.
    const Axes attended = AttendedAxes(queries.rank());
    const Axes order =
        OtherAxes(attended, queries.rank() - 1).Then(attended).Then({queries.rank() - 1});
    const int batch_rank = queries.rank() - attended.rank() - 2;
    const Shape moved = queries.shape().Pick(order).Before(-1);
    const Shape batch = moved.Before(batch_rank);
    const Shape key_places = keys.shape().Pick(attended);
    const Shape scores = moved.Then(key_places);
    auto to_heads = [&](Value x, const Shape& places) {
      x = Transpose(op, x, order);
      const Dim heads = x.dim(batch_rank);
      const Shape shape = batch.Then({heads}).Then(places).Then({x.dim(-1)});
      return Reshape(op, BroadcastTo(op, x, shape),
                     {Product(batch), heads, Product(places), x.dim(-1)});
    };
    const Shape places = moved.From(batch_rank + 1);

    if (mask) {
      while (mask.rank() < scores.rank()) {
        mask = Unsqueeze(op, mask, {std::max(mask.rank() - 2 * attended.rank(), 0)});
      }
      const bool is_fused = !has_dropout_ && !gives_scores && queries.rank() == 4;
      if (is_fused) mask = AsPenalty(op, mask);
      options.mask =
          Reshape(op, BroadcastTo(op, mask, scores),
                  {Product(batch), moved[batch_rank], Product(places), Product(key_places)});
    }
    Expect(!options.causal_offset || attended == Axes{1},
           "use_causal_mask is only supported for attention over axis 1");
    const AttentionResult result =
        Attention(op, to_heads(queries, places), to_heads(keys, key_places),
                  to_heads(values, key_places), options);

    Value y = Transpose(op, Reshape(op, result.output, moved.Then({values.dim(-1)})),
                        InversePermutation(order));
    if (gate_) y = Map(op, y, MapReal(op, gate_(op, query.value()), Sigmoid), std::multiplies());
    Tensors outputs = {Tensor(output_(op, y), output_mask)};
    if (gives_scores) outputs.emplace_back(As(op, Reshape(op, result.weights, scores), y.dtype()));
    return outputs;
  }

 private:
  static Value BroadcastTo(Builder& op, Value x, const Shape& shape) {
    RequireBroadcastsTo(op, x, shape);
    return op.Generate(x.dtype(), shape,
                       [&](const Index& at) { return Broadcasted(x, shape, at); });
  }

  // `rank` counts the heads and the depth.
  Axes AttendedAxes(int rank) const {
    return axes_.empty() ? AxisRange(1, rank - 2) : NormalizeAxes(axes_, rank - 1);
  }

  // All but the causal mask.
  Value CombineMasks(Builder& op, LayerCall& call, const Tensor& query, const Tensor& value,
                     const Tensor& key) const {
    auto mask_of = [&](const Tensor& input, size_t position, std::string_view name) {
      const Value given = call.tensor(position, name).value();
      // MultiHeadAttention disregards a query_mask.
      return given && (is_grouped_ || name != "query_mask") ? given : input.mask();
    };
    Value mask = Both(op, {}, call.tensor(6, "attention_mask").value());
    auto add = [&](Value part, int64_t new_axis) {
      if (part) mask = Both(op, mask, Unsqueeze(op, part, {new_axis}));
    };
    add(mask_of(query, 3, "query_mask"), -1);
    add(mask_of(value, 4, "value_mask"), -2);
    add(mask_of(key, 5, "key_mask"), -2);
    if (window_ == 0) return mask;
    auto is_near = [&](Expr q, Expr k) { return q - k < window_ && k - q < window_; };
    return Both(op, mask, MaskOfPositions(op, query.value(), value.value(), is_near));
  }

  bool is_grouped_;
  bool has_dropout_;
  int64_t window_;
  Axes axes_;
  Transform query_;
  Transform key_;
  Transform value_;
  Transform output_;
  Transform gate_;
};

// From [batch, queries, depth] and [batch, keys, depth] to [batch, queries, keys].
using Scorer = std::function<Value(Builder& op, Value query, Value key)>;

Layer ScoredAttention(LayerConfig& config, Scorer score) {
  config.Ignore({"dropout"});
  return [=](Builder& op, LayerCall& call) {
    const Values inputs = Promote(op, call.inputs());
    Expect(inputs.size() == 2 || inputs.size() == 3,
           "expected a query, a value and perhaps a key, got ", inputs.size(), " inputs");
    const Values masks = call.masks(1);
    Value mask = masks[1] ? Unsqueeze(op, As(op, masks[1], DType::kBool), {-2}) : Value();
    if (call.flag(4, "use_causal_mask"))
      mask = Both(op, mask, CausalMask(op, inputs[0], inputs[1]));

    const Value weights = MaskedSoftmax(op, score(op, inputs[0], inputs.back()), {-1}, mask);
    Value y = MatMul(op, weights, inputs[1]);
    if (masks[0]) {
      y = Map(op, y, Unsqueeze(op, As(op, masks[0], DType::kBool), {-1}),
              [](Expr e, Expr is_kept) { return Select(is_kept, e, 0); });
    }
    Tensors outputs = {Tensor(y, masks[0])};
    if (call.flag(3, "return_attention_scores")) outputs.emplace_back(weights);
    return outputs;
  };
}

// sum(outer * tanh(inner * (query + key))), where either factor may be absent.
Value AdditiveScores(Builder& op, Value query, Value key, Value inner, Value outer) {
  auto times = [&](Value x, Value factor) {
    return factor ? Map(op, x, factor, std::multiplies()) : x;
  };
  const Value sums = Map(op, Unsqueeze(op, query, {-2}), Unsqueeze(op, key, {-3}), std::plus());
  const Value terms = times(MapReal(op, times(sums, inner), Tanh), outer);
  return Summarize(op, terms, Statistic::kSum, {-1}, /*keep_axes=*/false);
}

Layer LuongAttention(LayerConfig& config) {
  const Value scale = config.Bool("use_scale", false) ? config.Weight(Shape{}) : Value();
  const bool is_dot = config.OneOf("score_mode", {"dot", "concat"}) == "dot";
  const Value weight = is_dot ? Value() : config.Weight(Shape{});
  return ScoredAttention(config, [=](Builder& op, Value query, Value key) {
    if (!is_dot) return AdditiveScores(op, query, key, scale, weight);
    const Value scores = MatMul(op, query, MoveAxis(op, key, -1, -2));
    return scale ? Map(op, scores, scale, std::multiplies()) : scores;
  });
}

Layer AdditiveAttention(LayerConfig& config) {
  const Value scale = config.Bool("use_scale", true) ? config.Weight(Shape{kAny}) : Value();
  return ScoredAttention(config, [=](Builder& op, Value query, Value key) {
    return AdditiveScores(op, query, key, {}, scale);
  });
}

// Its tensors are [batch, tokens, heads, depth].
Layer DotProductAttention(LayerConfig& config) {
  config.Ignore({"flash_attention"});
  Expect(!config.Has("attn_logits_soft_cap"),
         "attn_logits_soft_cap is not supported, since Keras only applies it on a TPU");
  return [is_causal = config.Bool("is_causal", false)](Builder& op, LayerCall& call) {
    const Values inputs =
        Promote(op, {call.tensor(0, "query"), call.tensor(1, "key"), call.tensor(2, "value")});
    const Value bias = call.tensor(3, "bias").value();
    Value mask = Both(op, {}, call.tensor(4, "mask").value());
    AttentionOptions options;
    if (const Json& scale = call.literal(5, "scale"); !scale.is_null())
      options.scale = scale.real();
    if (is_causal && mask) mask = Both(op, mask, CausalMask(op, inputs[0], inputs[1]));
    if (is_causal && !mask) options.causal_offset = 0;
    if (mask) options.mask = AsPenalty(op, mask);
    if (bias) {
      const Value term = As(op, bias, DType::kFloat32);
      options.mask = mask ? Map(op, options.mask, term, std::plus()) : term;
    }
    auto swap = [&](Value x) { return Transpose(op, x, {0, 2, 1, 3}); };
    return Tensors{
        swap(Attention(op, swap(inputs[0]), swap(inputs[1]), swap(inputs[2]), options).output)};
  };
}

}  // namespace

LayerKinds AttentionKinds() {
  return {
      {"AdditiveAttention", AdditiveAttention},
      {"Attention", LuongAttention},
      {"GroupedQueryAttention",
       [](LayerConfig& config) { return Layer(HeadedAttention(config, true)); }},
      {"MultiHeadAttention",
       [](LayerConfig& config) { return Layer(HeadedAttention(config, false)); }},
      {"ops.DotProductAttention", DotProductAttention},
  };
}

}  // namespace limber::keras_import
