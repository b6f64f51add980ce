#include "compiler/backends/cuda/library_calls.h"

#include "compiler/backends/cuda/calls.h"
#include "compiler/ir/index_map.h"

namespace limber {
namespace {

using primitive::Call;

std::optional<Dim> BatchStride(const Call::Matrices& matrices) {
  return matrices.batches == 1 ? Dim(0) : Slope(matrices.offset, Dim::Index(0, matrices.batches));
}

}  // namespace

Value CallCublas(Builder& op, const LibraryProduct& product) {
  const DType dtype = product.left.dtype();
  const Dim depth = product.left.dim(2);
  const Shape sizes =
      product.left.shape().With(2, product.right.dim(product.right_is_transposed ? 1 : 2));
  const CublasCall call = {
      .sizes = {.dtype = static_cast<int>(dtype),
                .allows_tf32 = int{product.allows_tf32 && dtype == DType::kFloat32},
                .batches = sizes[0],
                .rows = sizes[1],
                .columns = sizes[2],
                .depth = depth,
                .b_is_transposed = int{product.right_is_transposed},
                .a = DenseMatrices(product.left),
                .b = DenseMatrices(product.right)},
      .epilogue = StoringHook(sizes)};
  CallGpuKernel(op, call, Flops(sizes.Then({depth})), {call.epilogue.target});
  return call.epilogue.target;
}

Value BiasOf(const Call::Hook& hook) {
  if (hook.element.op() != Op::kAdd) return {};
  for (const int side : {0, 1}) {
    const Expr bias = hook.element.operand(side);
    if (hook.element.operand(1 - side) == TileElement() && bias.op() == Op::kLoad &&
        bias.tensor().count() == hook.domain[2] &&
        Flatten(IndexOf(bias), bias.tensor().shape()) == LoopIndex(hook.domain)[2]) {
      return bias.tensor();
    }
  }
  return {};
}

bool LibraryCanApply(const Call& call, const Call::Hook& hook) {
  return hook.element == TileElement() || (call.routine == CublasCall::kRoutine && BiasOf(hook));
}

bool LibraryCanRead(const Call::Matrices& matrices, Dim rows, Dim columns) {
  const std::optional<Dim> batch_stride = BatchStride(matrices);
  return batch_stride && (*batch_stride >= 0).proved() &&
         (rows == 1 || (matrices.row_stride >= columns).proved());
}

KernelArguments LibraryArguments(const Call& call) {
  KernelArguments arguments;
  auto add_matrices = [&](const Call::Matrices& matrices) {
    arguments.buffers.Append(matrices.buffer);
    const Dim stride = *BatchStride(matrices);
    for (Dim size : {matrices.offset - stride * Dim::Index(0, matrices.batches), stride,
                     matrices.row_stride}) {
      arguments.sizes.Append(size);
    }
  };
  auto add_hook = [&](const Call::Hook& hook) {
    arguments.buffers.Append(hook.target);
    if (const Value bias = BiasOf(hook)) arguments.buffers.Append(bias);
  };
  for (const Call::Argument& argument : call.arguments) {
    std::visit(
        Overloaded{[&](Dim size) { arguments.sizes.Append(size); },
                   [&](Value tensor) { arguments.buffers.Append(tensor); }, add_matrices, add_hook},
        argument.value);
  }
  return arguments;
}

}  // namespace limber
