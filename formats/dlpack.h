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

DLDevice ToDlpack(Device device);

absl::StatusOr<Device> FromDlpack(DLDevice device);
absl::StatusOr<DType> DTypeOf(const DLTensor& tensor);

// Borrows the elements if they are dense and row-major. Refuses others.
absl::StatusOr<Tensor> BorrowDlpack(const DLTensor& tensor);

// Borrows the elements where it can, and otherwise copies them if they are the CPU's.
absl::StatusOr<Tensor> ReadDlpack(const DLTensor& tensor);

// Shares the elements until the consumer calls the deleter.
absl::StatusOr<DLManagedTensorVersioned*> ExportDlpack(const Tensor& tensor);

}  // namespace limber::formats
