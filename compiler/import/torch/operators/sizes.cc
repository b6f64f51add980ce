#include "compiler/import/torch/layout.h"
#include "compiler/import/torch/numbers.h"
#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/elementwise.h"

namespace limber::torch_import {
namespace {

Adapter NumberAdapter(std::string_view function) {
  return [=](Builder& op, AtenNode& node) {
    Elements numbers;
    for (const Operand& operand : node.TakeAll()) {
      for (const Operand& item : operand.items.value_or(std::vector{operand})) {
        if (!item.number) Refuse("expected numbers");
        numbers.push_back(*item.number);
      }
    }
    return CallNumberFunction(op, function, numbers);
  };
}

Outputs AdaptItem(Builder& op, AtenNode& node) {
  const Expr element = SoleElement(op, node.self(), "item()");
  if (IsFloat(element.dtype())) return Cast(DType::kFloat64, element);
  return element.dtype() == DType::kBool ? element : op.SizeOf(element);
}

Outputs AdaptStride(Builder&, AtenNode& node) {
  const std::optional<Axes> order = DenseOrder(node.self_record());
  if (!order) Refuse("the strides of a tensor with gaps are not supported");
  const int64_t place = InversePermutation(*order)[node.Int("dim")];
  return Expr(Product(node.self().shape().Pick(order->From(place + 1))));
}

Outputs AdaptIsContiguous(Builder&, AtenNode& node) {
  Expect(!node.Has("memory_format"), "asking for another memory format is not supported");
  node.Ignore({"self"});
  return Expr(Condition(IsRowMajor(node.self_record())));
}

Outputs AdaptStorageOffset(Builder&, AtenNode& node) {
  node.self();
  const RecordedSize& offset = node.self_record().offset;
  Expect(offset.formula == absl::StrCat(offset.example.value_or(0)),
         "a storage offset that depends on sizes is not supported");
  return Expr(Dim(offset.example.value_or(0)));
}

Outputs AdaptAssertion(Builder& op, AtenNode& node) {
  const Condition holds = Truth(op, node.Number("self"));
  op.Require(holds, node.Text("assert_msg", "an assertion of the model fails"));
  node.facts().Assume(holds);
  return {};
}

Outputs AdaptRangeConstraint(Builder& op, AtenNode& node, std::optional<Dim> least) {
  const Dim size = node.Size(op, "size");
  auto require = [&](Condition holds, std::string_view bound, Dim limit) {
    op.Require(holds, "the export expects a size of ", bound, limit, ", got ", size);
    node.facts().Assume(holds);
  };
  if (node.Has("min")) least = node.Size(op, "min");
  if (least) require(size >= *least, "at least ", *least);
  if (node.Has("max")) require(size <= node.Size(op, "max"), "at most ", node.Size(op, "max"));
  return {};
}

// Each result's dtype and rank are checked anyway, and layouts are Limber's own.
Outputs AdaptMetadataAssertion(Builder& op, AtenNode& node) {
  node.Ignore({"a", "stride"});
  if (node.Has("size")) RequireShape(op, "a tensor", node.self(), node.Sizes(op, "size"));
  return {};
}

// torch.tensor() of sizes leaves these in the graph, but the dtype that they gave is recorded.
Outputs AdaptTypePromotion(Builder&, AtenNode& node) {
  node.TakeAll();
  return {};
}

std::vector<AtenOperator> Operators() {
  std::vector<AtenOperator> rows = {
      {"_assert_scalar _assert_async", AdaptAssertion},
      {"_assert_tensor_metadata", AdaptMetadataAssertion},
      {"item _local_scalar_dense", AdaptItem},
      {"promote_types", AdaptTypePromotion},
      {"sym_constrain_range",
       [](Builder& op, AtenNode& node) { return AdaptRangeConstraint(op, node, {}); }},
      {"sym_constrain_range_for_size",
       [](Builder& op, AtenNode& node) { return AdaptRangeConstraint(op, node, 0); }},
      {"sym_is_contiguous", AdaptIsContiguous},
      {"sym_numel", [](Builder&, AtenNode& node) { return Expr(node.self().count()); }},
      {"sym_size", [](Builder&, AtenNode& node) { return Expr(node.self().dim(node.Int("dim"))); }},
      {"sym_storage_offset", AdaptStorageOffset},
      {"sym_stride", AdaptStride},
      {"torch._sym_sqrt", NumberAdapter("sym_sqrt")},
  };
  // Those that torch.export.save can write.
  for (std::string_view name :
       {"_operator.add", "_operator.and_",    "_operator.eq",  "_operator.floordiv",
        "_operator.ge",  "_operator.gt",      "_operator.le",  "_operator.lshift",
        "_operator.lt",  "_operator.mod",     "_operator.mul", "_operator.ne",
        "_operator.neg", "_operator.or_",     "_operator.pow", "_operator.rshift",
        "_operator.sub", "_operator.truediv", "math.trunc",    "torch.sym_float",
        "torch.sym_int", "torch.sym_ite",     "torch.sym_max", "torch.sym_min",
        "torch.sym_not"}) {
    rows.push_back({std::string(name), NumberAdapter(name.substr(name.find('.') + 1))});
  }
  return rows;
}

const AtenFamily kFamily("Sizes and assertions", Operators());

}  // namespace
}  // namespace limber::torch_import
