#include "compiler/backends/cuda/cuda_backend.h"

#include "compiler/backends/cpu/cpu_backend.h"
#include "compiler/backends/cpu/lower.h"
#include "compiler/backends/cuda/gpu_kernel_library.h"
#include "compiler/backends/cuda/library_calls.h"
#include "compiler/backends/cuda/lower.h"
#include "compiler/backends/cuda/lower_matmul.h"
#include "compiler/backends/cuda/passes.h"
#include "compiler/backends/join_products.h"

namespace limber {
namespace {

using primitive::Call;

class CudaBackend : public Backend {
 public:
  explicit CudaBackend(Precision precision) : precision_(precision) {}

  bool Offers(Precision) const override { return true; }

  bool WidensHalves() const override { return false; }

  bool SkipsMaskedKeys() const override { return false; }

  void Lower(Graph& graph, const Explain& explain) const override {
    GpuMatMulLowering matmuls(graph, precision_);
    LowerComposites(graph, explain, [&](Builder& op, const Node& node) -> Lowered {
      const Value result = node.result();
      if (const auto* matmul = node.AsComposite<composite::MatMul>())
        return matmuls.Lower(op, *matmul, result);
      if (const auto* attention = node.AsComposite<composite::Attention>())
        return LowerGpuAttention(op, *attention, result, precision_);
      if (const auto* convolution = node.AsComposite<composite::Convolution>())
        return LowerGpuConvolution(op, *convolution, result, precision_);
      if (const auto* suppression = node.AsComposite<composite::Suppression>())
        return LowerSuppression(op, *suppression, result);
      if (const auto* forest = node.AsComposite<composite::Forest>())
        return LowerForest(op, *forest, result);
      if (node.AsComposite<composite::Recurrent>())
        return Decline("the GPU runs a recurrent layer step by step");
      if (node.AsComposite<composite::Softmax>())
        return Decline("it is no part of an attention that has a routine");
      return Decline("the GPU generates it");
    });
    matmuls.ReadTablesFromBlocks(graph);
    LowerGpuSorts(graph);
  }

  bool CanRead(const Call& call, const Call::Matrices& matrices, Dim rows,
               Dim columns) const override {
    return call.routine != CublasCall::kRoutine || LibraryCanRead(matrices, rows, columns);
  }

  bool CanApply(const Call& call, const Call::Hook& hook) const override {
    return !IsLibraryCall(call) || LibraryCanApply(call, hook);
  }

  void Place(Graph& graph) const override {
    JoinProducts(graph);
    FuseIntoKernels(graph);
    AddLibraryProducts(graph);
    SplitWideReductions(graph);
    StoreCastsAlongside(graph);
    PlaceOnGpu(graph);
  }

  std::unique_ptr<CodeGenerator> NewCodeGenerator() const override {
    return std::make_unique<GpuKernelLibrary>(host_->NewCodeGenerator());
  }

  std::unique_ptr<CodeGenerator> NewHostCodeGenerator() const override {
    return host_->NewHostCodeGenerator();
  }

 private:
  Precision precision_;
  std::unique_ptr<Backend> host_ = NewCpuBackend(Precision::kFloat32);
};

}  // namespace

std::unique_ptr<Backend> NewCudaBackend(Precision precision) {
  return std::make_unique<CudaBackend>(precision);
}

}  // namespace limber
