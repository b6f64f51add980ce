#pragma once

#include <optional>

#include "compiler/import/torch/program.h"
#include "compiler/ir/per_axis.h"

// How PyTorch laid tensors out while it traced. Limber's own layouts differ, but these decide which
// results share memory with their operands, and what as_strided reads.
namespace limber::torch_import {

bool HaveSameStrides(const TensorRecord& a, const TensorRecord& b);

// Whether reshape() gave `to` as a view of `from`, and not as a copy.
bool IsReshapedInPlace(const TensorRecord& from, const TensorRecord& to);

bool IsRowMajor(const TensorRecord& record);

// Whether it is dense with axis 1 innermost.
bool IsChannelsLast(const TensorRecord& record);

// Its axes from the outermost in memory to the innermost, if it has no gaps or overlaps.
std::optional<Axes> DenseOrder(const TensorRecord& record);

}  // namespace limber::torch_import
