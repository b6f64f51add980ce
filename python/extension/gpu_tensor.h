#pragma once

#include "python/extension/numpy.h"
#include "vm/tensor.h"

namespace limber::python {

// As the DLPack protocol spells them.
inline constexpr int kLegacyStream = 1;
inline constexpr char kCapsuleName[] = "dltensor";
inline constexpr char kVersionedCapsuleName[] = "dltensor_versioned";

// limber.GpuTensor: an output on the GPU, for another library to take through DLPack.
struct GpuTensor {
  Tensor tensor;
};

void BindGpuTensor(nb::module_& module);

}  // namespace limber::python
