// One thread for each element of the result, which is slow, but right at any size and alignment.

#include "compiler/backends/cuda/kernels.h"
#include "compiler/codegen/legalize.h"

namespace limber {
namespace {

template <typename T>
struct SymbolFor;
template <>
struct SymbolFor<int64_t> {
  using Type = Dim;
};
template <>
struct SymbolFor<cuda::Matrices> {
  struct Type {
    Expr At(Value flat, Dim batch, Expr row, Expr column) const {
      return Widen(flat[{offset + batch * batch_stride + row * row_stride + column}]);
    }

    Dim offset;
    Dim batch_stride;
    Dim row_stride;
  };
};
template <typename T>
using AsSymbols = SymbolFor<T>::Type;

}  // namespace

void EmitPlainProductKernel(ThreadEmitter& thread, const CublasCall& call,
                            KernelArguments& arguments) {
  cuda::MatMulSizesOf<AsSymbols> sizes;
  ForEachField(sizes, [&](const std::string& name, std::same_as<Dim> auto& size) {
    arguments.sizes.NumberOf(size = Dim::Symbol(name));
  });
  auto next_buffer = [&](DType dtype) {
    const Value buffer(Type{dtype, {Dim::Symbol("count")}});
    arguments.buffers.NumberOf(buffer);
    return thread.buffers().Flat(buffer);
  };
  const Value a = next_buffer(call.sizes.a.buffer.dtype());
  const Value b = next_buffer(a.dtype());
  const Value result = next_buffer(DType::kFloat32);
  const Value bias = BiasOf(call.epilogue) ? next_buffer(DType::kFloat32) : Value();

  const Shape shape = {sizes.batches, sizes.rows, sizes.columns};
  thread.ForEach(shape, 1, [&](const Shape& at) {
    const Expr sum = Reduce(Op::kAdd, sizes.depth, [&](Expr k) {
      const Expr right = call.sizes.b_is_transposed == 1 ? sizes.b.At(b, at[0], at[2], k)
                                                         : sizes.b.At(b, at[0], k, at[2]);
      return sizes.a.At(a, at[0], at[1], k) * right;
    });
    thread.Store(result, Flatten(ToIndex(at), shape), Legalize(bias ? sum + bias[{at[2]}] : sum));
  });
}

}  // namespace limber
