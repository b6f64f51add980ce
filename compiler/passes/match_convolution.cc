#include <vector>

#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/routine_call.h"
#include "kernels/cpu/convolution.h"

namespace limber {
namespace {

using primitive::Call;

// The composite's attributes for an axis are the fields of this struct.
constexpr size_t kAxisFields = sizeof(cpu::ConvolutionAxis) / sizeof(int64_t);
constexpr int64_t kUnitAxis[kAxisFields] = {1, 1, 1, 1, 1, 0};

Value ChannelsLast(Builder& op, Value x) {
  const Shape shape = x.shape().Without(1).Then({x.dim(1)});
  const Index at = LoopIndex(shape);
  return op.Materialize(shape, Cast(DType::kFloat32, x[at.Before(-1).Inserting(1, at[-1])]));
}

// The filters as `matrices` packed matrices, with a row for each tap and channel.
Value PackFilters(Builder& op, Value weights, Dim matrices) {
  const Shape depth = weights.shape().From(2).Then({weights.dim(1)});
  const Shape domain = {matrices, Product(depth), weights.dim(0) / matrices};
  const Index at = LoopIndex(domain);
  const Index k = Unflatten(at[1], depth);
  return PackPanels(op, domain,
                    weights[Index{at[0] * domain[2] + at[2], k[-1]}.Then(k.Before(-1))]);
}

void Match(Block& block, NodePosition node) {
  const auto* composite = node->As<primitive::Composite>();
  if (composite == nullptr || composite->name != "convolution") return;
  const Value sums = node->result();
  if (sums.dtype() != DType::kFloat32 || sums.rank() > 4) return;
  const Value x = node->operands[0];
  const Value weights = node->operands[1];
  const Dim groups = composite->attributes[0];
  const bool is_depthwise = groups != 1 && weights.dim(0) == groups && weights.dim(1) == 1;

  Builder op(block, node);
  std::vector<Call::Argument> arguments = {x.dim(0)};
  if (x.rank() == 3) {
    for (int64_t field : kUnitAxis) arguments.emplace_back(Dim(field));
  }
  arguments.insert(arguments.end(), composite->attributes.begin() + 1, composite->attributes.end());
  const Shape places = sums.shape().Before(-1);
  const Call::Hook epilogue = StoringHook({1, Product(places), sums.dim(-1)});
  arguments.insert(arguments.end(),
                   {groups, weights.dim(1), weights.dim(0) / groups, ChannelsLast(op, x),
                    PackFilters(op, weights, is_depthwise ? 1 : groups), epilogue});
  AddCall(op, is_depthwise ? "depthwise" : "convolution", arguments,
          Flops(places.Then(weights.shape())), {epilogue.target});

  const Index at = LoopIndex(sums.shape());
  const Expr sum = epilogue.target[{0, Flatten(at.Before(-1), places), at[-1]}];
  ReplaceNode(block, node, {op.Materialize(sums.shape(), sum)});
}

}  // namespace

void MatchConvolution(Graph& graph) { ForEachPosition(graph.body, Match); }

}  // namespace limber
