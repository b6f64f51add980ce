#include "compiler/backends/cpu/cpu_backend.h"

#include "compiler/backends/cpu/chain_calls.h"
#include "compiler/backends/cpu/kernel_library.h"
#include "compiler/backends/cpu/lower.h"
#include "compiler/backends/cpu/lower_matmul.h"
#include "compiler/backends/join_products.h"

namespace limber {
namespace {

using primitive::Call;

class CpuBackend : public Backend {
 public:
  CpuBackend(Precision precision, std::vector<InstructionSet> instruction_sets,
             absl::Span<const cpu::NamedImage> images)
      : precision_(precision), instruction_sets_(std::move(instruction_sets)), images_(images) {}

  bool Offers(Precision precision) const override {
    return precision == Precision::kFloat32 || precision == Precision::kBFloat16 ||
           IsInteger(precision);
  }

  bool WidensHalves() const override { return true; }

  bool SkipsMaskedKeys() const override { return true; }

  void Lower(Graph& graph, const Explain& explain) const override {
    MatMulLowering matmuls(graph, precision_);
    LowerComposites(graph, explain, [&](Builder& op, const Node& node) {
      const Value result = node.result();
      if (const auto* matmul = node.AsComposite<composite::MatMul>())
        return matmuls.Lower(op, *matmul, result);
      if (const auto* attention = node.AsComposite<composite::Attention>())
        return LowerAttention(op, *attention, result);
      if (const auto* convolution = node.AsComposite<composite::Convolution>())
        return LowerConvolution(op, *convolution, result, precision_);
      if (const auto* layer = node.AsComposite<composite::Recurrent>())
        return LowerRecurrent(op, *layer, node.results, precision_);
      if (const auto* forest = node.AsComposite<composite::Forest>())
        return LowerForest(op, *forest, result);
      if (const auto* softmax = node.AsComposite<composite::Softmax>())
        return LowerSoftmax(op, *softmax, result);
      if (const auto* sum = node.AsComposite<composite::RunningSum>())
        return LowerRunningSum(op, *sum, result);
      if (const auto* search = node.AsComposite<composite::TruePositions>())
        return LowerTruePositions(op, *search, result);
      if (const auto* fourier = node.AsComposite<composite::Fourier>())
        return LowerFourier(op, *fourier, result);
      return LowerSuppression(op, *node.AsComposite<composite::Suppression>(), result);
    });
    matmuls.ReadTablesFromPanels(graph);
    LowerSorts(graph);
  }

  bool CanRead(const Call&, const Call::Matrices& matrices, Dim, Dim) const override {
    return matrices.row_stride * ByteSize(matrices.buffer.dtype()) % int{sizeof(cpu::Word)} == 0;
  }

  bool CanApply(const Call&, const Call::Hook&) const override { return true; }

  void Place(Graph& graph) const override {
    JoinProducts(graph);
    ChainCalls(graph);
  }

  std::unique_ptr<CodeGenerator> NewCodeGenerator() const override {
    return std::make_unique<KernelLibrary>(instruction_sets_, images_);
  }

  std::unique_ptr<CodeGenerator> NewHostCodeGenerator() const override {
    return std::make_unique<KernelLibrary>(std::vector{kBaselineInstructionSet},
                                           cpu::RoutineImages());
  }

 private:
  Precision precision_;
  std::vector<InstructionSet> instruction_sets_;
  absl::Span<const cpu::NamedImage> images_;
};

}  // namespace

std::unique_ptr<Backend> NewCpuBackend(Precision precision,
                                       const std::optional<cpu::Emulation>& emulation) {
  if (!emulation) {
    const std::vector sets(std::rbegin(kInstructionSets), std::rend(kInstructionSets));
    return std::make_unique<CpuBackend>(precision, sets, cpu::RoutineImages());
  }
  InstructionSet emulated = emulation->set;
  emulated.number = kBaselineInstructionSet.number;
  emulated.processor = kBaselineInstructionSet.processor;
  return std::make_unique<CpuBackend>(precision, std::vector{emulated}, emulation->images);
}

}  // namespace limber
