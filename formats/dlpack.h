#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "base/dtype.h"
#include "dlpack/dlpack.h"
#include "vm/tensor.h"

// DLPack's tensors, to and from the VM's. Errors do not name the tensor: the caller knows its role.
namespace limber::formats {

// Nothing for a type of fewer than 8 bits, which DLPack would pack.
std::optional<DLDataType> ToDlpack(DType dtype);

// The type of a tensor that the CPU can read.
absl::StatusOr<DType> HostDType(const DLTensor& tensor);

// Borrows the elements if they are dense and row-major. Refuses others.
absl::StatusOr<Tensor> BorrowDlpack(const DLTensor& tensor);

// Borrows the elements where it can, and otherwise copies them.
absl::StatusOr<Tensor> ReadDlpack(const DLTensor& tensor);

// Shares the elements until the consumer calls the deleter.
absl::StatusOr<DLManagedTensorVersioned*> ExportDlpack(const Tensor& tensor);

}  // namespace limber::formats
