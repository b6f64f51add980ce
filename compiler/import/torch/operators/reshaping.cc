#include "compiler/ops/reshaping.h"

#include "compiler/import/torch/layout.h"
#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/view_writing.h"

namespace limber::torch_import {
namespace {

using enum Aliasing;

Outputs AdaptIdentity(Builder&, AtenNode& node) { return node.self(); }

Outputs AdaptConversion(Builder& op, AtenNode& node) {
  node.Ignore({"copy", "other"});
  Value x = node.self();
  // A 16-bit value may be held in float32, but the result of a cast is rounded, as `.float()`
  // needs.
  if (IsHalf(x.dtype()) && node.dtype() == DType::kFloat32)
    x = Convert(op, Convert(op, x, DType::kFloat32), x.dtype());
  return Convert(op, x, node.dtype());
}

Value ReshapeTo(Builder& op, AtenNode& node, Value x, Shape sizes) {
  // A size that is known not to be -1 stays as it is written.
  for (Dim size : sizes) {
    if (!node.facts().AtMost(0, size)) return ReshapeInferring(op, x, sizes);
  }
  return Reshape(op, x, sizes);
}

Outputs AdaptReshape(Builder& op, AtenNode& node) {
  const Value x = node.self();
  if (node.overload() == "dtype") {
    Expect(ByteSize(x.dtype()) == ByteSize(node.dtype()),
           "viewing elements as a type of another width is not supported");
    return Map(op, x, [&](Expr element) { return Bitcast(node.dtype(), element); }, node.dtype());
  }
  if (node.Has("other")) return Reshape(op, x, node.Tensor("other").shape());
  return ReshapeTo(op, node, x, node.Sizes(op, node.Has("shape") ? "shape" : "size"));
}

Outputs AdaptFlatten(Builder& op, AtenNode& node) {
  const Value x = WithAnAxis(op, node.self());
  const int first = NormalizeAxis(node.Int("start_dim", 0), x.rank());
  const int last = NormalizeAxis(node.Int("end_dim", -1), x.rank());
  const Shape& shape = x.shape();
  const Dim merged = Product(shape.Before(last + 1).From(first));
  return Reshape(op, x, shape.Before(first).Then({merged}).Then(shape.From(last + 1)));
}

Outputs AdaptUnflatten(Builder& op, AtenNode& node) {
  const Value x = node.self();
  const int axis = NormalizeAxis(node.Int("dim"), x.rank());
  // Inferred from this axis alone, since the others may be empty.
  const Shape parts =
      ReshapeTo(op, node, Full(op, x.dtype(), {x.dim(axis)}, 0), node.Sizes(op, "sizes")).shape();
  return Reshape(op, x, x.shape().Before(axis).Then(parts).Then(x.shape().From(axis + 1)));
}

Outputs AdaptSqueeze(Builder& op, AtenNode& node) {
  const Value x = node.self();
  const Axes named = ReducedAxes(node, x);
  if (node.overload() == "dims" && node.Ints("dim").empty()) return x;
  const PerAxis<RecordedSize> recorded = node.self_record().sizes;
  Axes squeezed;
  for (int64_t axis : named) {
    if (recorded.rank() == x.rank() ? recorded[axis].formula == "1" : x.dim(axis) == 1) {
      squeezed.push_back(axis);
    } else if (node.facts().enforces_guards()) {
      op.Require(Ne(x.dim(axis), 1), "the export kept axis ", axis,
                 ", which PyTorch would squeeze from ", x.shape(),
                 "; --ignore-export-guards keeps it at any size");
    }
  }
  return Squeeze(op, x, squeezed);
}

// Of one tensor or of a list.
Adapter Raising(int rank) {
  return [=](Builder& op, AtenNode& node) {
    Values tensors = node.Tensors(node.Has("tensors") ? "tensors" : "self");
    for (Value& tensor : tensors) tensor = AtLeast(op, tensor, rank);
    return tensors;
  };
}

Adapter Swapping(std::string_view a, std::string_view b) {
  return
      [=](Builder& op, AtenNode& node) { return Swap(op, node.self(), node.Int(a), node.Int(b)); };
}

Outputs AdaptReversal(Builder& op, AtenNode& node) {
  const Axes axes = AxisRange(0, node.self().rank());
  return Transpose(op, node.self(), {axes.rbegin(), axes.rend()});
}

Outputs AdaptMoveAxes(Builder& op, AtenNode& node) {
  const Value x = WithAnAxis(op, node.self());
  const Axes from = NormalizeAxes(node.Ints("source"), x.rank());
  const Axes to = NormalizeAxes(node.Ints("destination"), x.rank());
  Expect(from.rank() == to.rank(), "expected a destination for each source");
  const Axes sources = from.Then(OtherAxes(from, x.rank()));
  return Transpose(op, x, sources.Pick(InversePermutation(to.Then(OtherAxes(to, x.rank())))));
}

Outputs AdaptExpand(Builder& op, AtenNode& node) {
  node.Ignore({"implicit"});
  const Value x = node.self();
  if (node.Has("other")) return BroadcastTo(op, x, node.Tensor("other").shape());
  Shape sizes = node.Sizes(op, "size");
  for (int axis = -x.rank(); axis < 0; ++axis) {
    if (sizes[axis] == -1) sizes[axis] = x.dim(axis);
  }
  return BroadcastTo(op, x, ValidShape(op, sizes));
}

// `x` is the tensor that owns the memory, which is read in the order that PyTorch gave it.
Value Strided(Builder& op, AtenNode& node, Value x) {
  const std::optional<Axes> order = DenseOrder(node.self_record());
  if (!order) Refuse("reading the memory of a tensor with gaps is not supported");
  auto offset_of = [](const TensorRecord& record) {
    Expect(record.offset.formula == absl::StrCat(record.offset.example.value_or(0)),
           "a storage offset that depends on sizes is not supported; pass it as an argument");
    return Dim(record.offset.example.value_or(0));
  };
  const Dim first = (node.Has("storage_offset") ? node.Size(op, "storage_offset")
                                                : offset_of(node.RecordOf("self"))) -
                    offset_of(node.self_record());
  const Shape shape = ValidShape(op, node.Sizes(op, "size"));
  const Shape strides = node.Sizes(op, "stride");
  Expect(strides.rank() == shape.rank(), "expected a stride for each size");
  Dim last = first;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    op.Require(strides[axis] >= 0, "expected strides of 0 or more, got ", strides);
    last += (shape[axis] - 1) * strides[axis];
  }
  op.Require(Eq(Product(shape), 0) || (first >= 0 && last < x.count()), "the sizes ", shape,
             " and strides ", strides, " from offset ", first, " leave a tensor of shape ",
             x.shape());
  const Value memory = Reshape(op, Transpose(op, x, *order), {x.count()});
  return op.Generate(x.dtype(), shape, [&](const Index& at) {
    Expr position = first;
    for (int axis = 0; axis < at.rank(); ++axis) position = position + at[axis] * strides[axis];
    return memory[{position}];
  });
}

Outputs AdaptStridedScatter(Builder& op, AtenNode& node) {
  return WriteThrough(
      op, node.self(), [&](Value x) { return Strided(op, node, x); }, node.Tensor("src"));
}

// What a tensor gains is undefined in PyTorch, and zero here.
Outputs AdaptResize(Builder& op, AtenNode& node) {
  Expect(IsRowMajor(node.self_record()),
         "resizing a tensor that is not contiguous is not supported");
  const Value memory = Reshape(op, node.self(), {node.self().count()});
  const Shape shape = ValidShape(op, node.Sizes(op, "size"));
  return op.Generate(memory.dtype(), shape, [&](const Index& at) {
    const Expr position = Flatten(at, shape);
    return If(position < memory.count(), memory[{position}], 0);
  });
}

const AtenFamily kFamily(
    "Views and conversions",
    {
        {"alias detach lift_fresh positive real resolve_conj resolve_neg", AdaptIdentity, kAlways},
        {"as_strided", [](Builder& op, AtenNode& node) { return Strided(op, node, node.self()); },
         kStorage},
        {"as_strided_scatter", AdaptStridedScatter},
        {"atleast_1d", Raising(1), kAlways},
        {"atleast_2d", Raising(2), kAlways},
        {"atleast_3d", Raising(3), kAlways},
        {"clone conj_physical", AdaptIdentity},
        {"contiguous", AdaptIdentity, kIfUnchanged},
        {"expand expand_as broadcast_to", AdaptExpand, kAlways},
        {"flatten ravel", AdaptFlatten, kIfReshapedInPlace},
        {"movedim moveaxis", AdaptMoveAxes, kAlways},
        {"mT mH adjoint", [](Builder& op, AtenNode& node) { return Swap(op, node.self(), -2, -1); },
         kAlways},
        {"_neg_view",
         [](Builder& op, AtenNode& node) { return Map(op, node.self(), std::negate()); }, kAlways},
        {"permute",
         [](Builder& op, AtenNode& node) {
           return Transpose(op, node.self(), NormalizeAxes(node.Ints("dims"), node.self().rank()));
         },
         kAlways},
        {"reshape reshape_as", AdaptReshape, kIfReshapedInPlace},
        {"resize", AdaptResize, kAlways},
        {"squeeze", AdaptSqueeze, kAlways},
        {"swapaxes", Swapping("axis0", "axis1"), kAlways},
        {"t numpy_T matrix_H", AdaptReversal, kAlways},
        {"to type_as", AdaptConversion, kIfUnchanged},
        {"_to_copy", AdaptConversion},
        {"transpose swapdims", Swapping("dim0", "dim1"), kAlways},
        {"unflatten", AdaptUnflatten, kAlways},
        {"unsqueeze",
         [](Builder& op, AtenNode& node) {
           return Unsqueeze(op, node.self(), Axes{node.Int("dim")});
         },
         kAlways},
        {"view view_as _unsafe_view", AdaptReshape, kAlways},
    });

}  // namespace
}  // namespace limber::torch_import
