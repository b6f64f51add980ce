#include "compiler/backends/routine_call.h"

namespace limber {

using primitive::Call;

void AddCall(Builder& op, Call call, Values results, Device device) {
  Node& node = op.Add(std::move(call), {}, {});
  node.device = device;
  node.results = std::move(results);
  for (Value result : node.results) result.set_producer(&node);
}

Call::Matrices DenseMatrices(Value tensor) {
  const Shape& shape = tensor.shape();
  return {.buffer = tensor,
          .batches = shape[0],
          .offset = Dim::Index(0, shape[0]) * shape[1] * shape[2],
          .row_stride = shape[2]};
}

Call::Hook ReadingHook(Value tensor) { return {tensor.shape(), tensor[LoopIndex(tensor.shape())]}; }

Call::Hook StoringHook(const Shape& domain, DType dtype) {
  return {domain, Bitcast(dtype, TileElement()), Value(Type{dtype, domain})};
}

Dim Flops(const Shape& extents) {
  Dim flops = 2;
  for (Dim extent : extents) flops = MultiplySaturating(flops, extent);
  return flops;
}

}  // namespace limber
