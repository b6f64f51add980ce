#include "compiler/passes/routine_call.h"

#include "compiler/ir/rewrite.h"
#include "kernels/cpu/routines.h"

namespace limber {

using primitive::Call;

namespace {

Expr WithoutWidening(Expr x) {
  return x.op() == Op::kCast && x.dtype() == DType::kFloat32 ? x.operand(0) : x;
}

}  // namespace

std::optional<Contraction> AsContraction(Expr element) {
  const Expr sum = element.op() == Op::kCast ? element.operand(0) : element;
  if (sum.op() != Op::kReduce || sum.combine() != Op::kAdd || sum.dtype() != DType::kFloat32)
    return std::nullopt;
  const Expr product = sum.operand(0);
  if (product.op() != Op::kMultiply || product.Contains(Op::kReduce)) return std::nullopt;
  return Contraction{sum.variable(), product.operand(0), product.operand(1)};
}

void AxisGroup::Add(Dim variable) {
  if (!variable.constant()) variables.push_back(variable);
}

Shape AxisGroup::extents() const {
  Shape extents;
  for (Dim variable : variables) extents.push_back(variable.extent());
  return extents;
}

AxisGroup GroupOf(Dim variable) {
  AxisGroup group;
  group.Add(variable);
  return group;
}

Shape SizesOf(const std::vector<AxisGroup>& groups) {
  Shape sizes;
  for (const AxisGroup& group : groups) sizes.push_back(group.size());
  return sizes;
}

Expr Regroup(Expr expr, const std::vector<AxisGroup>& groups) {
  const Index at = LoopIndex(SizesOf(groups));
  Shape variables;
  Index values;
  for (int axis = 0; axis < at.rank(); ++axis) {
    variables = variables.Then(groups[axis].variables);
    values = values.Then(Unflatten(at[axis], groups[axis].extents()));
  }
  return Substitute(expr, variables, values);
}

Call::Matrices DenseMatrices(Builder& op, const Shape& domain, Expr element, DType dtype) {
  element =
      WithoutWidening(element).dtype() == dtype ? WithoutWidening(element) : Cast(dtype, element);
  return {.buffer = op.Materialize(domain, element),
          .batches = domain[0],
          .offset = Dim::Index(0, domain[0]) * domain[1] * domain[2],
          .row_stride = domain[2]};
}

Value PackPanels(Builder& op, const Shape& domain, Expr element) {
  const Shape packed = {domain[0], CeilDivide(domain[2], cpu::kPanelWidth), domain[1],
                        cpu::kPanelWidth};
  const Index at = LoopIndex(packed);
  const Expr column = at[1] * cpu::kPanelWidth + at[3];
  return op.Materialize(
      packed, If(column < domain[2],
                 Cast(DType::kFloat32, ElementAt(element, domain, {at[0], at[2], column})), 0));
}

Call::Hook StoringHook(const Shape& domain) {
  return {domain, TileElement(), Value(Type{DType::kFloat32, domain})};
}

void AddCall(Builder& op, std::string routine, std::vector<Call::Argument> arguments, Dim flops,
             Values results, Device device) {
  Node& node = op.Add(Call{std::move(routine), std::move(arguments), flops}, {}, {});
  node.device = device;
  node.results = std::move(results);
  for (Value result : node.results) result.set_producer(&node);
}

DType GpuFactorType(Expr a, Expr b, Precision precision) {
  const DType own = WithoutWidening(a).dtype();
  if (IsFloat(own) && ByteSize(own) == 2 && WithoutWidening(b).dtype() == own) return own;
  return precision == Precision::kFloat16    ? DType::kFloat16
         : precision == Precision::kBFloat16 ? DType::kBFloat16
                                             : DType::kFloat32;
}

Dim Flops(const Shape& extents) {
  Dim flops = 2;
  for (Dim extent : extents) flops = MultiplySaturating(flops, extent);
  return flops;
}

}  // namespace limber
