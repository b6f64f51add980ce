#include "compiler/ops/slicing.h"

#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/diagonals.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/patches.h"
#include "compiler/ops/reduce.h"
#include "compiler/ops/view_writing.h"

namespace limber::torch_import {
namespace {

using enum Aliasing;

// Python's x[start:end:step] on one axis.
Value SliceOf(Builder& op, const Facts& facts, Value x, int64_t axis, Dim start, Dim end,
              Dim step = 1) {
  op.Require(step > 0, "expected a positive step, got ", step);
  if (end == Range::kHighest) end = x.dim(axis);
  if (step == 1 && facts.AtMost(0, start) && facts.AtMost(start, end) &&
      facts.AtMost(end, x.dim(axis))) {
    return Narrow(op, x, axis, start, end - start);
  }
  return Slice(op, x, AxisChoice(op, {axis}, x.rank()), {start}, {end}, {step});
}

Value Sliced(Builder& op, AtenNode& node, Value x) {
  return SliceOf(op, node.facts(), x, node.Int("dim", 0), node.Size(op, "start", 0),
                 node.Size(op, "end", Range::kHighest), node.Size(op, "step", 1));
}

Dim FromFront(const Facts& facts, Dim index, Dim size) {
  return facts.AtMost(0, index) ? index : Select(index < 0, index + size, index);
}

Value Selected(Builder& op, AtenNode& node, Value x) {
  const int64_t axis = node.Int("dim");
  const Dim index = node.Size(op, "index");
  const Dim size = x.dim(axis);
  op.Require(-size <= index && index < size, "index ", index,
             " is out of range for an axis of size ", size);
  return SliceAt(op, x, axis, FromFront(node.facts(), index, size));
}

Value Narrowed(Builder& op, AtenNode& node, Value x) {
  const int64_t axis = node.Int("dim");
  const Dim start = FromFront(node.facts(), node.Size(op, "start"), x.dim(axis));
  const Dim length = node.Size(op, "length");
  op.Require(start >= 0 && length >= 0 && start + length <= x.dim(axis), "cannot take ", length,
             " elements from position ", start, " of an axis of size ", x.dim(axis));
  return Narrow(op, x, axis, start, Max(length, 0));
}

template <int kFirst, int kSecond>
Value ChosenDiagonal(Builder& op, AtenNode& node, Value x) {
  return Diagonal(op, x, node.Size(op, "offset", 0),
                  {node.Int("dim1", kFirst), node.Int("dim2", kSecond)});
}

Value Unfolded(Builder& op, AtenNode& node, Value x) {
  const Dim size = node.Size(op, "size");
  return SlidingWindows(op, x, node.Int("dimension"), size, node.Size(op, "step"));
}

using Part = Value (*)(Builder& op, AtenNode& node, Value x);

Adapter Reading(Part part) {
  return [=](Builder& op, AtenNode& node) { return part(op, node, node.self()); };
}

Adapter Writing(Part part) {
  return [=](Builder& op, AtenNode& node) {
    auto view = [&](Value x) { return part(op, node, x); };
    const Value source = Convert(op, node.Tensor("src"), node.dtype());
    return WriteThrough(op, node.self(), view, BroadcastTo(op, source, view(node.self()).shape()));
  };
}

Outputs AdaptDiagonalEmbedding(Builder& op, AtenNode& node) {
  return OnDiagonal(op, node.self(), node.Size(op, "offset", 0),
                    {node.Int("dim1", -2), node.Int("dim2", -1)});
}

Outputs AdaptFlatDiagonal(Builder& op, AtenNode& node) {
  const Value list = Reshape(op, node.self(), {node.self().count()});
  return OnDiagonal(op, list, node.Size(op, "offset", 0), {0, 1});
}

Outputs AdaptDiag(Builder& op, AtenNode& node) {
  const Value x = node.self();
  return (x.rank() == 1 ? OnDiagonal : Diagonal)(op, x, node.Size(op, "diagonal", 0), {0, 1});
}

Outputs AdaptTrace(Builder& op, AtenNode& node) {
  const Value diagonal = Convert(op, Diagonal(op, node.self(), 0, {0, 1}), node.dtype());
  return Summarize(op, diagonal, Statistic::kSum, {0}, /*keep_axes=*/false);
}

// With `wrap`, the diagonal of a tall matrix starts again after a row's gap.
Outputs AdaptFillDiagonal(Builder& op, AtenNode& node) {
  const Value x = node.self();
  const Expr fill = Cast(x.dtype(), node.Number("fill_value"));
  const bool wraps = node.Flag("wrap") && x.rank() == 2;
  return op.Generate(x.dtype(), x.shape(), [&](const Index& at) {
    const Expr row = wraps ? FloorModulo(at[0], x.dim(1) + 1) : at[0];
    Expr on_diagonal = Condition(true);
    for (Expr position : at.From(1)) on_diagonal = on_diagonal && Eq(position, row);
    return Select(on_diagonal, fill, x[at]);
  });
}

// As many parts as the export saw. All but the last have this size.
Values SplitInto(Builder& op, AtenNode& node, int64_t axis, Dim size) {
  const Dim total = node.self().dim(axis);
  Shape sizes(node.output_count(), size);
  sizes[-1] = total - size * (sizes.rank() - 1);
  op.Require(sizes[-1] <= size && (sizes[-1] > 0 || Eq(total, 0)), "the export made ", sizes.rank(),
             " parts, but an axis of size ", total, " gives another number of parts of size ",
             size);
  return Split(op, node.self(), axis, sizes);
}

Outputs AdaptSplit(Builder& op, AtenNode& node) {
  const int64_t axis = node.Int("dim", 0);
  const std::string_view name = node.Has("split_sizes") ? "split_sizes" : "split_size";
  if (node.Get(name).items) return Split(op, node.self(), axis, node.Sizes(op, name));
  return SplitInto(op, node, axis, node.Size(op, name));
}

Outputs AdaptChunk(Builder& op, AtenNode& node) {
  const int64_t axis = node.Int("dim", 0);
  return SplitInto(op, node, axis,
                   CeilDivide(node.self().dim(axis), Max(node.Size(op, "chunks"), 1)));
}

Values SplitAtBounds(Builder& op, AtenNode& node, int64_t axis) {
  const Dim total = node.self().dim(axis);
  Shape bounds = {0};
  if (node.Has("sections")) {
    const int64_t parts = node.Int("sections");
    Expect(parts == node.output_count(), "expected a result for each section");
    for (int64_t i = 1; i < parts; ++i) bounds.push_back(total / parts * i + Min(total % parts, i));
  } else {
    bounds = bounds.Then(node.Sizes(op, "indices"));
  }
  bounds.push_back(total);
  Values parts;
  for (int i = 1; i < bounds.rank(); ++i) {
    parts.push_back(SliceOf(op, node.facts(), node.self(), axis, bounds[i - 1], bounds[i]));
  }
  return parts;
}

Outputs AdaptTensorSplit(Builder& op, AtenNode& node) {
  return SplitAtBounds(op, node, node.Int("dim", 0));
}

// vsplit, hsplit and dsplit. A list is split along its only axis.
Adapter Splitting(int wanted_axis) {
  return [=](Builder& op, AtenNode& node) {
    const Value x = node.self();
    const int axis = std::min(wanted_axis, x.rank() - 1);
    const Dim parts = Max(node.Size(op, "sections", 1), 1);
    op.Require(Eq(x.dim(axis) % parts, 0), "cannot split an axis of size ", x.dim(axis), " into ",
               parts, " equal parts");
    return SplitAtBounds(op, node, axis);
  };
}

Outputs AdaptUnbind(Builder& op, AtenNode& node) {
  const int64_t axis = node.Int("dim", 0);
  op.Require(Eq(node.self().dim(axis), node.output_count()), "the export unbound an axis of size ",
             node.output_count(), ", got shape ", node.self().shape());
  Values slices;
  for (size_t i = 0; i < node.output_count(); ++i)
    slices.push_back(SliceAt(op, node.self(), axis, i));
  return slices;
}

const AtenFamily kFamily("Slices",
                         {
                             {"chunk unsafe_chunk", AdaptChunk, kAlways},
                             {"diag", AdaptDiag},
                             {"diag_embed", AdaptDiagonalEmbedding},
                             {"diagflat", AdaptFlatDiagonal},
                             {"diagonal", Reading(ChosenDiagonal<0, 1>), kAlways},
                             {"diagonal_scatter", Writing(ChosenDiagonal<0, 1>)},
                             {"dsplit", Splitting(2), kAlways},
                             {"fill_diagonal", AdaptFillDiagonal},
                             {"hsplit", Splitting(1), kAlways},
                             {"linalg_diagonal", Reading(ChosenDiagonal<-2, -1>), kAlways},
                             {"narrow", Reading(Narrowed), kAlways},
                             {"select", Reading(Selected), kAlways},
                             {"select_scatter", Writing(Selected)},
                             {"slice", Reading(Sliced), kAlways},
                             {"slice_scatter", Writing(Sliced)},
                             {"split split_with_sizes unsafe_split unsafe_split_with_sizes",
                              AdaptSplit, kAlways},
                             {"tensor_split", AdaptTensorSplit, kAlways},
                             {"trace", AdaptTrace},
                             {"unbind", AdaptUnbind, kAlways},
                             {"unfold", Reading(Unfolded), kAlways},
                             {"vsplit", Splitting(0), kAlways},
                         });

}  // namespace
}  // namespace limber::torch_import
