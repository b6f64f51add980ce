#include "compiler/ops/attention.h"

#include "compiler/ops/bounds.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduce.h"

namespace limber {
namespace {

constexpr double kLeastEarlyScale = 0x1p-32;

void ExpectHeads(Value x) {
  Expect(x.rank() == 4, "expected [batch, heads, tokens, depth], got ", x.type());
}

// A view of `shared` with the batch and the heads of `query`.
Value ForEachQueryHead(Builder& op, Value shared, Value query) {
  ExpectHeads(shared);
  const Dim heads = query.dim(1);
  op.Require(Eq(shared.dim(0), query.dim(0)) && shared.dim(1) > 0 && Eq(heads % shared.dim(1), 0),
             "expected the batch of the queries ", query.shape(),
             " and a divisor of their heads, got ", shared.shape());
  const Dim group = heads / shared.dim(1);
  return op.Generate(shared.dtype(), query.shape().Before(2).Then(shared.shape().From(2)),
                     [&](const Index& at) { return shared[at.With(1, at[1] / group)]; });
}

Value MaskScores(Builder& op, Value scores, const AttentionOptions& options) {
  const Shape& shape = scores.shape();
  if (options.mask) RequireBroadcastsTo(op, options.mask, shape);
  if (const Value counts = options.key_counts) {
    op.Require(Eq(counts.dim(0), shape[0]), "expected a count of keys for each of ", shape[0],
               " samples, got shape ", counts.shape());
  }
  return op.Generate(scores.dtype(), shape, [&](const Index& at) {
    Expr score = scores[at];
    Expr admitted = Condition(true);
    if (options.mask) {
      const Expr mask = Broadcasted(options.mask, shape, at);
      if (mask.dtype() == DType::kBool) {
        admitted = mask;
      } else {
        score = score + Cast(score.dtype(), mask);
      }
    }
    const Expr keys = options.key_counts ? options.key_counts[{at[0]}] : Expr(shape[3]);
    if (options.causal_offset) {
      // In a cache of fixed size, the queries are the last of the tokens that it holds.
      const Expr offset = options.key_counts ? keys - shape[2] : Expr(*options.causal_offset);
      admitted = admitted && at[3] <= at[2] + offset;
    }
    if (options.first_keys) admitted = admitted && at[3] >= options.first_keys[{at[0], at[2]}];
    if (options.key_ends) admitted = admitted && at[3] < options.key_ends[{at[0], at[2]}];
    admitted = admitted && at[3] < keys;
    return Select(admitted, score, Lowest(score.dtype()));
  });
}

Value Weigh(Builder& op, Value scores, const AttentionOptions& options) {
  const bool may_admit_none = options.mask || options.key_counts || options.first_keys;
  const auto normalize = may_admit_none ? SafeSoftmax : Softmax;
  if (!options.sinks) return normalize(op, scores, -1);
  RequireShape(op, "a sink for each head", options.sinks, {scores.dim(1)});
  const Value sinks = op.Generate(scores.dtype(), scores.shape().With(3, 1),
                                  [&](const Index& at) { return options.sinks[{at[1]}]; });
  return Narrow(op, normalize(op, Concat(op, {scores, sinks}, 3), -1), 3, 0, scores.dim(3));
}

}  // namespace

Value SplitHeads(Builder& op, Value x, Dim heads) {
  Expect(x.rank() == 3, "expected [batch, tokens, heads * depth], got ", x.type());
  op.Require(heads > 0 && Eq(x.dim(2) % heads, 0), "cannot split the last axis of ", x.shape(),
             " into ", heads, " heads");
  const Dim depth = x.dim(2) / heads;
  return op.Generate(x.dtype(), {x.dim(0), heads, x.dim(1), depth},
                     [&](const Index& at) { return x[{at[0], at[2], at[1] * depth + at[3]}]; });
}

Value MergeHeads(Builder& op, Value x) {
  return Reshape(op, Transpose(op, x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

AttentionResult Attention(Builder& op, Value query, Value key, Value value,
                          const AttentionOptions& options) {
  ExpectHeads(query);
  ExpectFloat(query);
  ExpectFloat(value);
  const DType dtype = ComputeType(query.dtype());
  const Value keys = Transpose(op, ForEachQueryHead(op, key, query), {0, 1, 3, 2});
  const Value values = ForEachQueryHead(op, value, query);
  const Expr scale = options.scale ? *options.scale : 1 / Sqrt(Cast(DType::kFloat64, query.dim(3)));

  // Most of the scale goes on the queries, as a power of 2, so that the product only overflows
  // where the score does. float16 has no room for that, nor need.
  const Expr early =
      Cast(dtype, query.dtype() == DType::kFloat16 ? Expr(1)
                                                   : Clamp(LeadingBit(scale), kLeastEarlyScale, 1));
  const Value shrunk = Map(op, query, [&](Expr x) { return x * early; });

  AttentionResult result;
  result.scaled = Map(op, MatMul(op, shrunk, keys, dtype),
                      [&](Expr x) { return x * (Cast(dtype, scale) / early); });
  result.capped = Map(op, result.scaled, [&](Expr x) {
    return options.softcap > 0 ? Tanh(x / options.softcap) * options.softcap : x;
  });
  result.masked = MaskScores(op, result.capped, options);
  result.weights =
      Weigh(op, Convert(op, result.masked, options.softmax_in_float64 ? DType::kFloat64 : dtype),
            options);
  result.output = MatMul(op, Convert(op, result.weights, value.dtype()), values, query.dtype());
  return result;
}

Value RotatePairs(Builder& op, Value x, Value cosines, Value sines, Dim pairs, bool interleaved) {
  ExpectHeads(x);
  op.Require(pairs >= 0 && pairs <= x.dim(3) / 2, "cannot rotate ", pairs, " pairs in heads of ",
             x.dim(3));
  const Shape table_shape = {x.dim(0), x.dim(2), pairs};
  for (Value table : {cosines, sines}) {
    op.Require(Eq(table.dim(-1), pairs), "expected a table with ", pairs, " columns, got ",
               table.shape());
    RequireBroadcastsTo(op, table, table_shape);
  }
  return op.Generate(x.dtype(), x.shape(), [&](const Index& at) {
    const Expr place = at[3];
    auto rotated = [&](Expr pair, Expr partner) {
      const Index row = {at[0], at[2], pair};
      return x[at] * Broadcasted(cosines, table_shape, row) +
             partner * Broadcasted(sines, table_shape, row);
    };
    auto other = [&](Dim distance) { return x[at.With(3, place + distance)]; };
    const Expr turned = interleaved ? rotated(place / 2, If(Eq(place % 2, 0), -other(1), other(-1)))
                                    : If(place < pairs, rotated(place, -other(pairs)),
                                         rotated(place - pairs, other(-pairs)));
    return If(place < 2 * pairs, turned, x[at]);
  });
}

Value RowsAtPositions(Builder& op, Value table, Value positions) {
  Expect(table.rank() == 2, "expected a table with a row for each position, got ", table.type());
  // Checked as sizes, so that all the layers of a decoder share one check and one copy of the rows.
  const auto [least, greatest] = ReadBounds(op, positions);
  op.Require(least >= 0 && greatest < table.dim(0), "position ", Select(least < 0, least, greatest),
             " is out of range for a table of ", table.dim(0), " rows");
  return op.Generate(table.dtype(), positions.shape().Then({table.dim(1)}),
                     [&](const Index& at) { return table[{positions[at.Before(-1)], at[-1]}]; });
}

}  // namespace limber
