#include <vector>

#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/routine_call.h"
#include "kernels/cpu/convolution.h"

namespace limber {
namespace {

using primitive::Call;

// The composite's attributes for an axis are the fields of cpu::ConvolutionAxis.
enum AxisField { kInput, kOutput, kKernel, kStride, kDilation, kPadding, kAxisFields };
static_assert(sizeof(cpu::ConvolutionAxis) == kAxisFields * sizeof(int64_t));

// A convolution as the routines see it: in two dimensions, with the channels last.
struct Planar {
  Value images;      // [batch, height, width, channel]
  Shape geometry;    // of the height and the width
  Axes depth_order;  // the axes of a filter, as a window's elements lie in memory
};

// A line is an image of height 1.
Planar FromLinesOrImages(Builder& op, Value x, const Shape& geometry) {
  const Shape shape = x.shape().Without(1).Then({x.dim(1)});
  const Index at = LoopIndex(shape);
  return {op.Materialize(shape, Cast(DType::kFloat32, x[at.Before(-1).Inserting(1, at[-1])])),
          x.rank() == 3 ? Shape{1, 1, 1, 1, 1, 0}.Then(geometry) : geometry,
          AxisRange(2, x.rank()).Then({1})};
}

// Each slice of the result is made from one image, whose channels are those of all its taps'
// slices.
Planar FromVolumes(Builder& op, Value x, const Shape& geometry) {
  const Shape shape = {x.dim(0), geometry[kOutput], x.dim(3),
                       x.dim(4), geometry[kKernel], x.dim(1)};
  const Index at = LoopIndex(shape);
  const Expr slice = at[1] * geometry[kStride] + at[4] * geometry[kDilation] - geometry[kPadding];
  const Expr element = Cast(DType::kFloat32, x[{at[0], at[5], slice, at[2], at[3]}]);
  return {op.Materialize(shape, If(slice >= 0 && slice < x.dim(2), element, 0)),
          geometry.From(kAxisFields),
          {3, 4, 2, 1}};
}

// The filters as `matrices` packed matrices, with a row for each element of a window.
Value PackFilters(Builder& op, Value weights, const Axes& depth_order, Dim matrices) {
  const Shape depth = weights.shape().Pick(depth_order);
  const Shape domain = {matrices, Product(depth), weights.dim(0) / matrices};
  const Index at = LoopIndex(domain);
  const Index index = Unflatten(at[1], depth).Inserting(0, at[0] * domain[2] + at[2]);
  return PackPanels(op, domain,
                    weights[index.Pick(InversePermutation(depth_order.Inserting(0, 0)))]);
}

void Match(Block& block, NodePosition node) {
  const auto* composite = node->As<primitive::Composite>();
  if (composite == nullptr || composite->name != "convolution") return;
  const Value sums = node->result();
  const Dim groups = composite->attributes[0];
  if (sums.dtype() != DType::kFloat32 || sums.rank() > (groups == 1 ? 5 : 4)) return;
  const Value x = node->operands[0];
  const Value weights = node->operands[1];

  Builder op(block, node);
  const Planar planar = (x.rank() == 5 ? FromVolumes : FromLinesOrImages)(
      op, x, Shape(composite->attributes).From(1));
  const Dim in_channels = x.rank() == 5 ? weights.dim(1) * weights.dim(2) : weights.dim(1);
  const Dim out_channels = weights.dim(0) / groups;
  const bool is_depthwise = groups != 1 && in_channels == out_channels &&
                            cpu::IsNarrowGroup(in_channels.constant().value_or(0));

  const Shape places = sums.shape().Before(-1);
  const Call::Hook epilogue = StoringHook({1, Product(places), sums.dim(-1)});
  std::vector<Call::Argument> arguments = {Product(places.Before(x.rank() == 5 ? 2 : 1))};
  arguments.insert(arguments.end(), planar.geometry.begin(), planar.geometry.end());
  arguments.insert(
      arguments.end(),
      {groups, in_channels, out_channels, planar.images,
       PackFilters(op, weights, planar.depth_order, is_depthwise ? 1 : groups), epilogue});
  AddCall(op, is_depthwise ? "depthwise" : "convolution", arguments,
          Flops(places.Then(weights.shape())), {epilogue.target});

  const Index at = LoopIndex(sums.shape());
  const Expr sum = epilogue.target[{0, Flatten(at.Before(-1), places), at[-1]}];
  ReplaceNode(block, node, {op.Materialize(sums.shape(), sum)});
}

}  // namespace

void MatchConvolution(Graph& graph) { ForEachPosition(graph.body, Match); }

}  // namespace limber
