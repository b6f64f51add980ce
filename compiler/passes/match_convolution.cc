#include <vector>

#include "compiler/codegen/cuda/library_calls.h"
#include "compiler/passes/editing.h"
#include "compiler/passes/learned_filters.h"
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
  Shape shape;  // of the images: their batch, their one or two axes, and their channels
  Expr pixel;   // over the loop variables of that
  int batch_rank;
  Shape geometry;    // of the height and the width
  Axes depth_order;  // the axes of a filter, as a window's elements lie in memory
  Shape channels;    // the groups, and the inputs and outputs of one

  Dim batches() const { return Product(shape.Before(batch_rank)); }
};

// A line is an image of height 1.
Planar FromLinesOrImages(Value x, const Shape& geometry, const Shape& channels) {
  const Shape shape = x.shape().Without(1).Then({x.dim(1)});
  const Index at = LoopIndex(shape);
  const Expr pixel = x[at.Before(-1).Inserting(1, at[-1])];
  const Axes depth_order = AxisRange(2, x.rank()).Then({1});
  if (x.rank() == 4) return {shape, pixel, 1, geometry, depth_order, channels};
  const Shape image = shape.Inserting(1, 1);
  return {image,       ElementAt(pixel, shape, LoopIndex(image).Without(1)),
          1,           Shape{1, 1, 1, 1, 1, 0}.Then(geometry),
          depth_order, channels};
}

// Each slice of the result is made from one image, whose channels are those of all its taps'
// slices.
Planar FromVolumes(Value x, const Shape& geometry, const Shape& channels) {
  const Shape shape = {x.dim(0), geometry[kOutput], x.dim(3),
                       x.dim(4), geometry[kKernel], x.dim(1)};
  const Index at = LoopIndex(shape);
  const Expr slice = at[1] * geometry[kStride] + at[4] * geometry[kDilation] - geometry[kPadding];
  return {shape,
          If(slice >= 0 && slice < x.dim(2), x[{at[0], at[5], slice, at[2], at[3]}], 0),
          2,
          geometry.From(kAxisFields),
          {3, 4, 2, 1},
          channels.With(1, channels[1] * geometry[kKernel])};
}

// cuDNN pads both ends alike. Where that gives another size, the images get their padding now.
void MakePaddingEven(Planar& planar, int plane_axis) {
  Dim* const axis = planar.geometry.data() + plane_axis * kAxisFields;
  const Dim span = (axis[kKernel] - 1) * axis[kDilation] + 1;
  if ((axis[kPadding] >= 0).proved() &&
      axis[kOutput] == (axis[kInput] + 2 * axis[kPadding] - span) / axis[kStride] + 1)
    return;
  const int position = planar.batch_rank + plane_axis;
  const Shape padded =
      planar.shape.With(position, Max((axis[kOutput] - 1) * axis[kStride] + span, 0));
  const Index at = LoopIndex(padded);
  const Expr source = at[position] - axis[kPadding];
  planar.pixel = If(source >= 0 && source < axis[kInput],
                    ElementAt(planar.pixel, planar.shape, at.With(position, source)), 0);
  planar.shape = padded;
  axis[kInput] = padded[position];
  axis[kPadding] = 0;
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

std::vector<Call::Argument> ArgumentsOf(const Shape& leading, const Planar& planar) {
  const Shape sizes = leading.Then({planar.batches()}).Then(planar.geometry).Then(planar.channels);
  return {sizes.begin(), sizes.end()};
}

// These two give the sums as [1, pixel, channel].

Value CallRoutine(Builder& op, const Planar& planar, Value weights, const Shape& result,
                  Dim flops) {
  const Dim groups = planar.channels[0];
  const bool is_depthwise = groups != 1 && planar.channels[1] == planar.channels[2] &&
                            cpu::IsNarrowGroup(planar.channels[1].constant().value_or(0));
  const bool may_suit_winograd = groups == 1 && !Eq(planar.geometry[kKernel], 3).refuted() &&
                                 !Eq(planar.geometry[kStride], 1).refuted();
  const Value allows_winograd = may_suit_winograd
                                    ? AreLearned(op, weights)
                                    : Value::Constant(DType::kBool, {}, {Lowest(DType::kBool)});
  const Call::Hook epilogue = StoringHook(result);
  std::vector<Call::Argument> arguments = ArgumentsOf({}, planar);
  arguments.insert(arguments.end(),
                   {op.Materialize(planar.shape, Cast(DType::kFloat32, planar.pixel)),
                    PackFilters(op, weights, planar.depth_order, is_depthwise ? 1 : groups),
                    allows_winograd, epilogue});
  AddCall(op, is_depthwise ? "depthwise" : "convolution", arguments, flops, {epilogue.target});
  return epilogue.target;
}

Value CallCudnn(Builder& op, Planar planar, Value weights, const Shape& result, Dim flops,
                Precision precision) {
  for (const int plane_axis : {0, 1}) MakePaddingEven(planar, plane_axis);
  const Axes order = planar.depth_order.Inserting(0, 0);
  const Shape filters = weights.shape().Pick(order);
  const Expr weight = weights[LoopIndex(filters).Pick(InversePermutation(order))];
  const DType dtype = GpuFactorType(planar.pixel, weight, precision);
  const Value sums(Type{dtype, result});
  std::vector<Call::Argument> arguments =
      ArgumentsOf({static_cast<int>(dtype), precision == Precision::kTf32}, planar);
  arguments.insert(arguments.end(), {op.Materialize(planar.shape, Cast(dtype, planar.pixel)),
                                     op.Materialize(filters, Cast(dtype, weight)), sums});
  AddCall(op, std::string(kCudnn), arguments, flops, {sums}, Device::kCuda);
  return sums;
}

void Match(Block& block, NodePosition node, const Target& target) {
  const auto* composite = node->As<primitive::Composite>();
  if (composite == nullptr || composite->name != "convolution") return;
  const Value sums = node->result();
  const Dim groups = composite->attributes[0];
  if (sums.dtype() != DType::kFloat32 || sums.rank() > (groups == 1 ? 5 : 4)) return;
  const Value x = node->operands[0];
  const Value weights = node->operands[1];
  const Planar planar = (x.rank() == 5 ? FromVolumes : FromLinesOrImages)(
      x, Shape(composite->attributes).From(1), {groups, weights.dim(1), weights.dim(0) / groups});

  Builder op(block, node);
  const Shape places = sums.shape().Before(-1);
  const Shape flat = {1, Product(places), sums.dim(-1)};
  const Dim flops = Flops(places.Then(weights.shape()));
  const Value result = target.device == Device::kCpu
                           ? CallRoutine(op, planar, weights, flat, flops)
                           : CallCudnn(op, planar, weights, flat, flops, target.precision);
  const Index at = LoopIndex(sums.shape());
  const Expr sum = result[{0, Flatten(at.Before(-1), places), at[-1]}];
  ReplaceNode(block, node, {op.Materialize(sums.shape(), Cast(DType::kFloat32, sum))});
}

}  // namespace

void MatchConvolution(Graph& graph, const Target& target) {
  ForEachPosition(graph.body, [&](Block& block, NodePosition node) { Match(block, node, target); });
}

}  // namespace limber
