#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/selection.h"
#include "compiler/ops/slicing.h"

namespace limber::torch_import {
namespace {

// The tensors in x[..., i, :, j]. They broadcast against each other, and are zipped.
class Subscripts {
 public:
  Subscripts(Builder& op, Value x, const Values& given) : op_(op), rank_(x.rank()) {
    int64_t axis = 0;
    for (Value index : given) {
      if (!index) {
        ++axis;
      } else if (IsMask(index)) {
        Expect(index.rank() > 0, "a mask of rank 0 is not supported");
        RequireShape(op, "a mask", index, x.shape().From(axis).Before(index.rank()));
        const Value found = NonZero(op, index);
        for (int row = 0; row < index.rank(); ++row) Add(axis++, SliceAt(op, found, 0, row));
      } else {
        Add(axis++, index);
      }
    }
    Expect(!axes_.empty() && axis <= rank_, "expected from 1 to ", rank_, " indices, got ", axis);
  }

  static bool IsMask(Value index) {
    return index.dtype() == DType::kBool || index.dtype() == DType::kUInt8;
  }

  Value Read(Value x) const {
    if (axes_.rank() == 1) return Gather(op_, x, indices_[0], axes_[0]);
    const Value picked =
        GatherNd(op_, Transpose(op_, x, IndexedFirst()), Stacked(), axes_.rank(), 0);
    return Transpose(op_, picked, ResultOrder());
  }

  Value Write(Value x, Value values, std::optional<Op> combine) const {
    const Shape picked = shape_.Then(x.shape().Pick(OtherAxes(axes_, rank_)));
    const Shape shape = picked.Pick(ResultOrder());
    while (values.rank() > shape.rank()) values = Squeeze(op_, values, {0});
    values = BroadcastTo(op_, Convert(op_, values, x.dtype()), shape);
    if (axes_.rank() == 1) {
      // This leaves `x` as it lies, so a cache is updated in place.
      const int64_t axis = axes_[0];
      const Shape flat = x.shape().With(axis, Product(shape_));
      const Value list = Reshape(op_, indices_[0], Shape(rank_, 1).With(axis, flat[axis]));
      return ScatterElements(op_, x, BroadcastTo(op_, list, flat), Reshape(op_, values, flat), axis,
                             combine);
    }
    const Value written =
        ScatterNd(op_, Transpose(op_, x, IndexedFirst()), Stacked(),
                  Transpose(op_, values, InversePermutation(ResultOrder())), combine);
    return Transpose(op_, written, InversePermutation(IndexedFirst()));
  }

 private:
  void Add(int64_t axis, Value index) {
    axes_.push_back(axis);
    indices_.push_back(index);
    shape_ = BroadcastShapes(op_, shape_, index.shape());
  }

  Axes IndexedFirst() const { return axes_.Then(OtherAxes(axes_, rank_)); }

  // The indices' axes take the place of the axes that they index if those are adjacent, and else
  // stay in front.
  Axes ResultOrder() const {
    const bool are_adjacent = axes_[-1] - axes_[0] + 1 == axes_.rank();
    const Axes others = AxisRange(shape_.rank(), shape_.rank() + rank_ - axes_.rank());
    const int64_t place = are_adjacent ? axes_[0] : 0;
    return others.Before(place).Then(AxisRange(0, shape_.rank())).Then(others.From(place));
  }

  Value Stacked() const {
    Values columns;
    for (Value index : indices_) {
      const Value column = BroadcastTo(op_, Convert(op_, index, DType::kInt64), shape_);
      columns.push_back(Unsqueeze(op_, column, {-1}));
    }
    return Concat(op_, columns, -1);
  }

  Builder& op_;
  int rank_;
  Axes axes_;
  Values indices_;
  Shape shape_;
};

Outputs AdaptIndex(Builder& op, AtenNode& node) {
  return Subscripts(op, node.self(), node.Tensors("indices")).Read(node.self());
}

Outputs AdaptIndexPut(Builder& op, AtenNode& node) {
  const Value x = node.self();
  const Values indices = node.Tensors("indices");
  const Value values = node.Tensor("values");
  const bool accumulates = node.Flag("accumulate");
  // x[mask] = number need not count what the mask selects.
  const Value mask = indices.size() == 1 ? indices[0] : Value();
  if (mask && Subscripts::IsMask(mask) && values.count() == 1 && !accumulates) {
    RequireShape(op, "a mask", mask, x.shape().Before(mask.rank()));
    const Expr number = Cast(x.dtype(), SoleElement(op, values, "values"));
    return op.Generate(x.dtype(), x.shape(), [&](const Index& at) {
      return Select(Cast(DType::kBool, mask[at.Before(mask.rank())]), number, x[at]);
    });
  }
  return Subscripts(op, x, indices)
      .Write(x, values, accumulates ? std::optional(Op::kAdd) : std::nullopt);
}

const AtenFamily kFamily("Indexing", {
                                         {"index _unsafe_index", AdaptIndex},
                                         {"index_put", AdaptIndexPut},
                                     });

}  // namespace
}  // namespace limber::torch_import
