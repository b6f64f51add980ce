#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/builder.h"
#include "compiler/target.h"

// What the passes share that turn a computation into a call of a tuned routine.
namespace limber {

// A float32 sum over one variable of the product of two factors.
struct Contraction {
  Dim k;
  Expr left;
  Expr right;
};
// Looks through a cast of the sum.
std::optional<Contraction> AsContraction(Expr element);

// Loop variables that a routine sees as one axis, in row-major order.
struct AxisGroup {
  void Add(Dim variable);
  Shape extents() const;
  Dim size() const { return Product(extents()); }
  Expr position() const { return Flatten(ToIndex(variables), extents()); }

  Shape variables;
};
AxisGroup GroupOf(Dim variable);

// Rewrites `expr` over the loop variables of a tensor that has one axis for each group.
Expr Regroup(Expr expr, const std::vector<AxisGroup>& groups);
Shape SizesOf(const std::vector<AxisGroup>& groups);

// The matrices whose element at each (batch, row, column) of `domain` is `element`. They
// are a dense copy until ReadMatricesInPlace finds them in memory already.
primitive::Call::Matrices DenseMatrices(Builder& op, const Shape& domain, Expr element,
                                        DType dtype = DType::kFloat32);

// The same in panels of columns: a tensor [batch, panel, row, cpu::kPanelWidth].
Value PackPanels(Builder& op, const Shape& domain, Expr element);

// A hook that stores a routine's tiles in a new tensor of shape `domain`, until FuseEpilogues finds
// it more to do.
primitive::Call::Hook StoringHook(const Shape& domain);

// `results` are the new Values among the arguments that the routine writes, the main one first.
void AddCall(Builder& op, std::string routine, std::vector<primitive::Call::Argument> arguments,
             Dim flops, Values results, Device device = Device::kCpu);

// The type in which a GPU multiplies these two, which is their own if that has 16 bits.
DType GpuFactorType(Expr a, Expr b, Precision precision);

// Two for each multiply-add, saturating.
Dim Flops(const Shape& extents);

}  // namespace limber
