#include "compiler/ops/indexing.h"

#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/scan.h"
#include "compiler/ops/searching.h"
#include "compiler/ops/selection.h"
#include "compiler/ops/slicing.h"

namespace limber::torch_import {
namespace {

Outputs AdaptEmbedding(Builder& op, AtenNode& node) {
  node.Ignore({"padding_idx", "scale_grad_by_freq", "sparse"});  // These only affect gradients.
  return Gather(op, node.Tensor("weight"), NonNegative(op, node.Tensor("indices")), 0);
}

Value IndexArgument(Builder& op, AtenNode& node) {
  return WithAnAxis(op, NonNegative(op, node.Tensor("index")));
}

Outputs AdaptIndexSelect(Builder& op, AtenNode& node) {
  return Gather(op, WithAnAxis(op, node.self()), IndexArgument(op, node), node.Int("dim"));
}

Outputs AdaptGather(Builder& op, AtenNode& node) {
  node.Ignore({"sparse_grad"});
  return GatherElements(op, WithAnAxis(op, node.self()), IndexArgument(op, node), node.Int("dim"));
}

Value Flat(Builder& op, Value x) { return Reshape(op, x, {x.count()}); }

Outputs AdaptTake(Builder& op, AtenNode& node) {
  return Gather(op, Flat(op, node.self()), node.Tensor("index"), 0);
}

Outputs AdaptTakeAlong(Builder& op, AtenNode& node) {
  const Value x = node.self();
  const Value indices = node.Tensor("indices");
  if (!node.Has("dim")) return Gather(op, Flat(op, x), Flat(op, indices), 0);
  const int64_t axis = node.Int("dim");
  const Shape shape = BroadcastShapes(op, x.shape().With(axis, 1), indices.shape());
  return GatherElements(op, BroadcastTo(op, x, shape.With(axis, x.dim(axis))),
                        BroadcastTo(op, indices, shape), axis);
}

// Combines `updates` with `x` as `reduction` says, which is empty for a plain store.
Value Scatter(Builder& op, Value x, Value indices, Value updates, int64_t axis,
              std::string_view reduction, bool includes_self = true) {
  constexpr std::pair<std::string_view, Op> kReductions[] = {
      {"sum", Op::kAdd},       {"add", Op::kAdd},           {"mean", Op::kAdd},
      {"prod", Op::kMultiply}, {"multiply", Op::kMultiply}, {"amax", Op::kMaximum},
      {"amin", Op::kMinimum},
  };
  if (reduction.empty()) return ScatterElements(op, x, indices, updates, axis, std::nullopt);
  const auto* found =
      std::ranges::find(kReductions, reduction, &std::pair<std::string_view, Op>::first);
  Expect(found != std::end(kReductions), "the reduction '", reduction, "' is not supported");
  const Op combine = found->second;
  if (!includes_self) {
    const Value neutral = Full(op, x.dtype(), indices.shape(), Identity(combine, x.dtype()));
    x = ScatterElements(op, x, indices, neutral, axis, std::nullopt);
  }
  const Value totals = ScatterElements(op, x, indices, updates, axis, combine);
  if (reduction != "mean") return totals;
  const Value counts =
      ScatterElements(op, Full(op, DType::kInt64, x.shape(), includes_self ? 1 : 0), indices,
                      Full(op, DType::kInt64, indices.shape(), 1), axis, Op::kAdd);
  return Map(op, totals, counts, [](Expr total, Expr count) {
    const Expr divisor = Cast(ComputeType(total.dtype()), Max(count, 1));
    return IsFloat(total.dtype()) ? total / divisor : FloorDivide(total, divisor);
  });
}

Adapter Scattering(std::string_view reduction) {
  return [=](Builder& op, AtenNode& node) {
    const Value indices = IndexArgument(op, node);
    Value updates;
    if (node.Has("value")) {
      updates = Full(op, node.dtype(), indices.shape(), node.Number("value"));
    } else {
      const Value source = WithAnAxis(op, node.Tensor("src"));
      for (int axis = 0; axis < indices.rank(); ++axis) {
        op.Require(indices.dim(axis) <= source.dim(axis), "expected indices no larger than ",
                   source.shape(), ", got ", indices.shape());
      }
      updates =
          op.Generate(source.dtype(), indices.shape(), [&](const Index& at) { return source[at]; });
    }
    return Scatter(op, WithAnAxis(op, node.self()), indices, updates, node.Int("dim"),
                   node.Text("reduce", reduction), node.Flag("include_self", true));
  };
}

// `list`, along one axis of a tensor of this shape.
Value Along(Builder& op, Value list, const Shape& shape, int64_t axis) {
  RequireShape(op, "indices", list, {shape[axis]});
  return op.Generate(list.dtype(), shape, [&](const Index& at) { return list[{at[axis]}]; });
}

Adapter ScatteringSlices(std::string_view reduction) {
  return [=](Builder& op, AtenNode& node) {
    const Value x = WithAnAxis(op, node.self());
    const int64_t axis = node.Int("dim");
    const Value list =
        node.Has("value") ? WithAnAxis(op, node.Tensor("index")) : IndexArgument(op, node);
    const Shape shape = x.shape().With(axis, list.dim(0));
    Value slices = node.Has("value") ? Full(op, x.dtype(), shape, node.Number("value"))
                                     : WithAnAxis(op, node.Tensor("source"));
    if (node.Has("alpha")) {
      slices = Map(op, slices, [&](Expr e) { return e * Cast(e.dtype(), node.Number("alpha")); });
    }
    return Scatter(op, x, Along(op, list, shape, axis), slices, axis,
                   node.Text("reduce", reduction), node.Flag("include_self", true));
  };
}

Outputs AdaptNonZeroTuple(Builder& op, AtenNode& node) {
  const Value found = NonZero(op, WithAnAxis(op, node.self()));
  Values rows;
  for (size_t row = 0; row < std::max(node.self().rank(), 1); ++row)
    rows.push_back(SliceAt(op, found, 0, row));
  return rows;
}

Outputs AdaptWhere(Builder& op, AtenNode& node) {
  if (!node.Has("other")) return AdaptNonZeroTuple(op, node);
  return Where(op, Convert(op, node.Tensor("condition"), DType::kBool),
               AsTensor(op, node.Get("self"), node.dtype()),
               AsTensor(op, node.Get("other"), node.dtype()));
}

Outputs AdaptMaskedFill(Builder& op, AtenNode& node) {
  return Where(op, node.Tensor("mask"), AsTensor(op, node.Get("value"), node.dtype()), node.self());
}

Outputs AdaptMaskedSelect(Builder& op, AtenNode& node) {
  const Shape shape = BroadcastShapes(op, node.self().shape(), node.Tensor("mask").shape());
  return Compress(op, Flat(op, BroadcastTo(op, node.self(), shape)),
                  Flat(op, BroadcastTo(op, node.Tensor("mask"), shape)), 0);
}

Outputs AdaptMaskedScatter(Builder& op, AtenNode& node) {
  const Shape shape = BroadcastShapes(op, node.self().shape(), node.Tensor("mask").shape());
  const Value x = BroadcastTo(op, node.self(), shape);
  const Value mask = BroadcastTo(op, node.Tensor("mask"), shape);
  const Value source = Flat(op, node.Tensor("source"));
  const Value earlier =
      Accumulate(op, Convert(op, Flat(op, mask), DType::kInt64), 0, Op::kAdd, {.exclusive = true});
  return op.Generate(x.dtype(), shape, [&](const Index& at) {
    const Expr next = earlier[{Flatten(at, shape)}];
    const Expr fault = op.Fault(x.dtype(), "the mask selects more than the source's ",
                                source.count(), " elements");
    return If(mask[at], If(next < source.count(), source[{next}], fault), x[at]);
  });
}

// Gives only the bags. The other results serve gradients.
Outputs AdaptEmbeddingBag(Builder& op, AtenNode& node) {
  constexpr std::string_view kModes[] = {"sum", "mean", "amax"};
  node.Ignore({"scale_grad_by_freq", "sparse"});
  const int64_t mode = node.Int("mode", 0);
  Expect(mode >= 0 && mode < std::ssize(kModes), "expected a mode from 0 to 2, got ", mode);
  const Value table = node.Tensor("weight");
  const Value indices = Convert(op, Flat(op, node.Tensor("indices")), DType::kInt64);
  const Value starts = Convert(op, node.Tensor("offsets"), DType::kInt64);
  const Dim bags = ValidShape(op, {starts.dim(0) - (node.Flag("include_last_offset") ? 1 : 0)})[0];
  const int64_t padding = node.Int("padding_idx", -1);

  Value rows = Gather(op, table, NonNegative(op, indices), 0);
  if (const Value weights = node.OptionalTensor("per_sample_weights")) {
    rows = Map(op, rows, Along(op, weights, rows.shape(), 0), std::multiplies());
  }
  // Padding, and what lies outside the offsets, goes to a spare bag in front or behind.
  const Value places =
      SearchSorted(op, starts, Arange(op, Dim(0), indices.dim(0), Dim(1)), /*after_equals=*/true);
  const Value owners = Map(op, places, indices, [&](Expr bag, Expr index) {
    return Select(Eq(index, padding), 0, bag);
  });
  const Value filled = Scatter(op, Full(op, table.dtype(), {bags + 2, table.dim(1)}, 0),
                               Along(op, owners, rows.shape(), 0), rows, 0, kModes[mode],
                               /*includes_self=*/mode == 0);
  return Narrow(op, filled, 0, 1, bags);
}

const AtenFamily kFamily("Indexing",
                         {
                             {"embedding", AdaptEmbedding},
                             {"embedding_bag _embedding_bag _embedding_bag_forward_only",
                              AdaptEmbeddingBag},
                             {"gather", AdaptGather},
                             {"index_add", ScatteringSlices("sum")},
                             {"index_copy index_fill index_reduce", ScatteringSlices("")},
                             {"index_select", AdaptIndexSelect},
                             {"masked_fill", AdaptMaskedFill},
                             {"masked_scatter", AdaptMaskedScatter},
                             {"masked_select", AdaptMaskedSelect},
                             {"nonzero argwhere",
                              [](Builder& op, AtenNode& node) {
                                return Transpose(op, NonZero(op, node.self()), {1, 0});
                              }},
                             {"nonzero_numpy", AdaptNonZeroTuple},
                             {"scatter scatter_reduce", Scattering("")},
                             {"scatter_add", Scattering("sum")},
                             {"take", AdaptTake},
                             {"take_along_dim", AdaptTakeAlong},
                             {"where", AdaptWhere},
                         });

}  // namespace
}  // namespace limber::torch_import
