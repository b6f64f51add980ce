#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "kernels/abi.h"
#include "shapefn/shape_function.h"
#include "vm/assembler.h"
#include "vm/program.h"
#include "vm/program_image.h"
#include "vm/tensor.h"

// Hand-assembled programs, for the VM's tests and benchmarks.
namespace limber::vm {

// Becomes an In, an Out or an InOut.
template <typename Kind>
struct Register {
  template <std::derived_from<Operand<Kind>> Use>
  operator Use() const {  // NOLINT(google-explicit-constructor)
    return Use{{word}};
  }
  uint32_t word;
};

inline constexpr Register<Value> v0{0}, v1{1}, v2{2}, v3{3}, v4{4}, v5{5};
inline constexpr Register<Size> s0{0}, s1{1}, s2{2}, s3{3}, s4{4}, s5{5};
inline constexpr ElementType kFloats{static_cast<uint32_t>(DType::kFloat32)};
inline constexpr DeviceId kHost{static_cast<uint32_t>(Device::kCpu)};
inline constexpr OriginId kNode{0};  // "node 'n' (Op)"

class TestProgram {
 public:
  TestProgram();

  void AddInput(const Port& port);
  void AddOutput(const Port& port);
  OriginId AddOrigin(const std::string& text);
  uint32_t AddMessage(const std::vector<std::string>& pieces);
  ConstantId AddConstant(const Tensor& tensor);
  ShapeFunctionId AddShapeFunction(const ShapeFunction& function);
  // Its machine code is a jump to `function`, so it runs in this process only.
  CallSiteId AddKernel(const std::string& name, abi::Kernel function, uint32_t buffers,
                       uint32_t sizes, const std::vector<uint32_t>& faults = {});

  // These emit code.
  void SetSize(Out<Size> size, int64_t value);
  void Compute(Out<Size> result, ShapeOpcode opcode, In<Size> a, int64_t b);

  ProgramImage Image() const;
  std::shared_ptr<const Program> Load() const;

  Assembler code;

 private:
  ProgramImage image_;
  std::vector<abi::Kernel> kernels_;
};

// Of float32, at any rank.
Port AnyFloats(const std::string& name);

Tensor Floats(const std::vector<float>& elements);

// Buffers x and y, and a size n: y = x + 1.
void AddOne(const abi::Launch* launch);

// y = x + `kernels` for a float32[n], through tensors that are carved from one storage.
std::unique_ptr<TestProgram> Chain(int kernels);

}  // namespace limber::vm
