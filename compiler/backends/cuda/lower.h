#pragma once

#include "compiler/backends/lowering.h"

// Each replaces one kind of node by calls, in the file of its name.
namespace limber {

Lowered LowerGpuConvolution(Builder& op, const composite::Convolution& convolution, Value result,
                            Precision precision);
Lowered LowerGpuAttention(Builder& op, const composite::Attention& attention, Value result,
                          Precision precision);
void LowerGpuSorts(Graph& graph);

// The type in which these two are multiplied, which is their own if that has 16 bits.
inline DType FactorType(DType a, DType b, Precision precision) {
  if (IsHalf(a) && b == a) return a;
  if (precision == Precision::kFloat16) return DType::kFloat16;
  return precision == Precision::kBFloat16 ? DType::kBFloat16 : DType::kFloat32;
}

inline absl::Status CheckSumsAreFloat32(const composite::Factor& factor) {
  if (factor.scale || ComputeType(factor.dtype()) == DType::kFloat32) return absl::OkStatus();
  return Decline("NVIDIA's libraries are not used for ", factor.dtype());
}

}  // namespace limber
