#pragma once

#include <vector>

#include "compiler/import/torch/node.h"

// PyTorch's conventions, which several families share.
namespace limber::torch_import {

using Elements = std::vector<Expr>;

// torch.result_type. Tensors of rank 0 only count if they are of a higher kind than those with
// axes, and numbers only if they are of a higher kind than any tensor.
DType CommonType(const AtenNode& node, const std::vector<Operand>& operands);

// What the operands of an element-wise operator are converted to.
enum class Promotion : uint8_t {
  kCommon,
  kReal,      // the common type if that is a float, and else the result's
  kCompared,  // the common type, to which even a number is rounded
  kBool,
};

// Broadcasts and converts the operands, and gives a tensor of the recorded dtype.
Value Pointwise(Builder& op, const AtenNode& node, const std::vector<Operand>& operands,
                Promotion promotion, absl::FunctionRef<Expr(const Elements&)> function);

// An operand as a tensor of `dtype`.
Value AsTensor(Builder& op, const Operand& operand, DType dtype);

// Along an axis, a tensor of rank 0 acts as one of rank 1.
Value WithAnAxis(Builder& op, Value x);

// With axes of size 1 in front, if it has fewer than `rank`.
Value WithRank(Builder& op, Value x, int rank);

// As torch.atleast_1d, atleast_2d and atleast_3d.
Value AtLeast(Builder& op, Value x, int rank);

// Exchanges two axes.
Value Swap(Builder& op, Value x, int64_t a, int64_t b);

// Unlike Expand, `x` never changes `shape`.
Value BroadcastTo(Builder& op, Value x, const Shape& shape);

// The axes that `dim` lists, or all if it lists none.
Axes ReducedAxes(AtenNode& node, Value x);

inline Shape AsSizes(const Axes& axes) { return {axes.begin(), axes.end()}; }

// Only subscripts may count from the end. For other indices, a negative one is a fault.
Value NonNegative(Builder& op, Value indices);

// A label outside [least, classes) is a fault.
Value CheckedLabels(Builder& op, Value labels, int64_t least, Dim classes);

// The norm of order `p` of a - b + `eps` over the last axis, which stays with size 1.
Value PairwiseDistance(Builder& op, AtenNode& node, std::string_view a, std::string_view b);

// Runs `define` on a batch of one if `x` lacks that axis, so has fewer than `rank`.
Values Batched(Builder& op, Value x, int rank, absl::FunctionRef<Values(Value)> define);

}  // namespace limber::torch_import
