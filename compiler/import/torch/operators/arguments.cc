#include "compiler/import/torch/operators/arguments.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/norms.h"

namespace limber::torch_import {
namespace {

int KindOrder(DType dtype) { return IsFloat(dtype) ? 2 : IsInteger(dtype) ? 1 : 0; }

// torch.promote_types
DType Promote(DType a, DType b) {
  if (KindOrder(a) != KindOrder(b)) return KindOrder(a) > KindOrder(b) ? a : b;
  if (Info(a).bits != Info(b).bits) return Info(a).bits > Info(b).bits ? a : b;
  if (a == b) return a;
  return IsFloat(a) ? DType::kFloat32 : DType::kInt16;  // two halves, or two bytes
}

bool IsScalar(const Operand& operand) { return operand.number || operand.tensor.rank() == 0; }

}  // namespace

DType CommonType(const AtenNode& node, const std::vector<Operand>& operands) {
  const DType default_float = IsFloat(node.dtype()) ? node.dtype() : DType::kFloat32;
  std::optional<DType> tiers[3];  // tensors with axes, those without, and numbers
  for (const Operand& operand : operands) {
    DType dtype = operand.number ? operand.number->dtype() : operand.tensor.dtype();
    if (operand.number && IsFloat(dtype)) dtype = default_float;
    if (operand.number && IsInteger(dtype)) dtype = DType::kInt64;
    std::optional<DType>& tier = tiers[operand.number ? 2 : IsScalar(operand) ? 1 : 0];
    tier = Promote(tier.value_or(dtype), dtype);
  }
  std::optional<DType> common;
  for (const std::optional<DType>& tier : tiers) {
    if (tier && (!common || KindOrder(*tier) > KindOrder(*common))) common = tier;
  }
  if (!common) Refuse("expected an operand");
  return *common;
}

Value Pointwise(Builder& op, const AtenNode& node, const std::vector<Operand>& operands,
                Promotion promotion, absl::FunctionRef<Expr(const Elements&)> function) {
  DType common = promotion == Promotion::kBool ? DType::kBool : CommonType(node, operands);
  if (promotion == Promotion::kReal && !IsFloat(common)) common = node.dtype();
  Values tensors;
  for (const Operand& operand : operands) {
    if (!operand.number) tensors.push_back(operand.tensor);
  }
  return MapAll(op, node.dtype(), tensors, [&](const Elements& loaded) {
    Elements elements;
    auto next = loaded.begin();
    for (const Operand& operand : operands) {
      const Expr element = operand.number ? *operand.number : *next++;
      // Beside float16, a scalar keeps the precision in which the operator computes.
      const bool is_rounded = !IsScalar(operand) || promotion == Promotion::kCompared;
      elements.push_back(Cast(ComputeType(common), is_rounded ? Cast(common, element) : element));
    }
    return function(elements);
  });
}

Value AsTensor(Builder& op, const Operand& operand, DType dtype) {
  return operand.number ? Full(op, dtype, {}, *operand.number) : Convert(op, operand.tensor, dtype);
}

Value WithAnAxis(Builder& op, Value x) { return x.rank() == 0 ? Unsqueeze(op, x, {0}) : x; }

Value WithRank(Builder& op, Value x, int rank) {
  return Unsqueeze(op, x, AxisRange(0, std::max(rank - x.rank(), 0)));
}

Value AtLeast(Builder& op, Value x, int rank) {
  return rank == 3 && x.rank() < 3 ? Unsqueeze(op, WithRank(op, x, 2), {-1})
                                   : WithRank(op, x, rank);
}

Value Swap(Builder& op, Value x, int64_t a, int64_t b) {
  if (x.rank() == 0) return x;
  const Axes axes = AxisRange(0, x.rank());
  return Transpose(op, x, axes.With(a, axes[b]).With(b, axes[a]));
}

Value BroadcastTo(Builder& op, Value x, const Shape& shape) {
  Expect(x.rank() <= shape.rank(), "expected a shape that broadcasts to ", shape, ", got ",
         x.shape());
  RequireBroadcastsTo(op, x, shape);
  return op.Generate(x.dtype(), shape, [&](const Index& at) { return Broadcasted(x, shape, at); });
}

Axes ReducedAxes(AtenNode& node, Value x) {
  const Axes axes = node.Ints("dim");
  return axes.empty() || x.rank() == 0 ? AxisRange(0, x.rank()) : NormalizeAxes(axes, x.rank());
}

Value NonNegative(Builder& op, Value indices) {
  Expect(IsInteger(indices.dtype()), "expected integer indices, got ", indices.type());
  return Map(op, indices, [&](Expr index) {
    return If(index >= 0, index,
              op.Fault(index.dtype(), "index ", Cast(DType::kInt64, index), " is negative"));
  });
}

Value CheckedLabels(Builder& op, Value labels, int64_t least, Dim classes) {
  return Map(op, labels, [&](Expr label) {
    return If(
        label >= least && label < classes, label,
        op.Fault(label.dtype(), "label ", label, " is out of range for ", classes, " classes"));
  });
}

Value PairwiseDistance(Builder& op, AtenNode& node, std::string_view a, std::string_view b) {
  const double epsilon = node.Float("eps", 1e-6);
  const Value differences = Pointwise(op, node, {node.Get(a), node.Get(b)}, Promotion::kReal,
                                      [&](const Elements& x) { return x[0] - x[1] + epsilon; });
  return VectorNorm(op, differences, node.Float("p", 2), {-1});
}

Values Batched(Builder& op, Value x, int rank, absl::FunctionRef<Values(Value)> define) {
  Expect(x.rank() == rank || x.rank() == rank - 1, "expected a rank of ", rank - 1, " or ", rank,
         ", got ", x.type());
  if (x.rank() == rank) return define(x);
  Values results = define(Unsqueeze(op, x, {0}));
  for (Value& result : results) result = Squeeze(op, result, {0});
  return results;
}

}  // namespace limber::torch_import
