#include "formats/dlpack.h"

#include <cstddef>
#include <cstring>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace limber::formats {
namespace {

DLDataTypeCode CodeOf(DType dtype) {
  switch (dtype) {
    case DType::kBool: return kDLBool;
    case DType::kBFloat16: return kDLBfloat;
    case DType::kFloat8E4M3FN: return kDLFloat8_e4m3fn;
    case DType::kFloat8E4M3FNUZ: return kDLFloat8_e4m3fnuz;
    case DType::kFloat8E5M2: return kDLFloat8_e5m2;
    case DType::kFloat8E5M2FNUZ: return kDLFloat8_e5m2fnuz;
    case DType::kFloat8E8M0: return kDLFloat8_e8m0fnu;
    default: return IsFloat(dtype) ? kDLFloat : IsSigned(dtype) ? kDLInt : kDLUInt;
  }
}

std::vector<int64_t> DenseStrides(absl::Span<const int64_t> shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  // Unsigned, since the sizes of an empty tensor may multiply to anything.
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] =
        static_cast<int64_t>(static_cast<uint64_t>(strides[axis - 1]) * shape[axis - 1]);
  }
  return strides;
}

// As if its strides were dense.
absl::StatusOr<Tensor> View(const DLTensor& tensor) {
  LIMBER_ASSIGN_OR_RETURN(const DType dtype, DTypeOf(tensor));
  LIMBER_ASSIGN_OR_RETURN(const Device device, FromDlpack(tensor.device));
  const absl::Span<const int64_t> shape(tensor.shape, tensor.ndim);
  const absl::StatusOr<int64_t> bytes = TensorByteSize(dtype, shape);
  if (!bytes.ok()) return absl::InvalidArgumentError(bytes.status().message());
  auto* const data = static_cast<std::byte*>(tensor.data);
  return Tensor(dtype, shape, data == nullptr ? nullptr : data + tensor.byte_offset, nullptr,
                device);
}

bool IsDense(const Tensor& view, const int64_t* strides) {
  if (strides == nullptr || view.element_count() == 0) return true;
  const std::vector<int64_t> dense = DenseStrides(view.shape());
  for (size_t axis = 0; axis < dense.size(); ++axis) {
    if (view.shape()[axis] > 1 && strides[axis] != dense[axis]) return false;
  }
  return true;
}

// Returns the end of what it wrote.
std::byte* CopyStrided(const std::byte* from, absl::Span<const int64_t> shape,
                       const int64_t* strides, int64_t element_bytes, std::byte* to) {
  if (shape.empty()) return static_cast<std::byte*>(mempcpy(to, from, element_bytes));
  for (int64_t i = 0; i < shape[0]; ++i) {
    to = CopyStrided(from + i * strides[0] * element_bytes, shape.subspan(1), strides + 1,
                     element_bytes, to);
  }
  return to;
}

}  // namespace

std::optional<DLDataType> ToDlpack(DType dtype) {
  if (Info(dtype).bits < 8 || dtype == DType::kString) return std::nullopt;
  return DLDataType{static_cast<uint8_t>(CodeOf(dtype)), static_cast<uint8_t>(Info(dtype).bits), 1};
}

DLDevice ToDlpack(Device device) { return {device == Device::kCpu ? kDLCPU : kDLCUDA, 0}; }

absl::StatusOr<Device> FromDlpack(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return Device::kCpu;
  if (device.device_type == kDLCUDA && device.device_id == 0) return Device::kCuda;
  return absl::InvalidArgumentError(
      "a tensor that is neither on the CPU nor on the first CUDA GPU");
}

absl::StatusOr<DType> DTypeOf(const DLTensor& tensor) {
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr)) {
    return absl::InvalidArgumentError("a tensor without a shape");
  }
  const DLDataType got = tensor.dtype;
  for (const DTypeInfo& info : kDTypes) {
    const std::optional<DLDataType> type = ToDlpack(info.dtype);
    if (type && type->code == got.code && type->bits == got.bits && got.lanes == 1)
      return info.dtype;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("a tensor of DLPack type ", got.code, " with ", got.bits, " bits"));
}

absl::StatusOr<Tensor> BorrowDlpack(const DLTensor& tensor) {
  LIMBER_ASSIGN_OR_RETURN(Tensor view, View(tensor));
  if (IsDense(view, tensor.strides)) return view;
  return absl::InvalidArgumentError("a tensor that is not contiguous");
}

absl::StatusOr<Tensor> ReadDlpack(const DLTensor& tensor) {
  LIMBER_ASSIGN_OR_RETURN(Tensor view, View(tensor));
  if (view.data() == nullptr || IsDense(view, tensor.strides)) return view;
  if (view.device() != Device::kCpu) return BorrowDlpack(tensor);
  LIMBER_ASSIGN_OR_RETURN(Tensor copy, Tensor::Allocate(view.dtype(), view.shape()));
  CopyStrided(static_cast<const std::byte*>(view.data()), view.shape(), tensor.strides,
              ByteSize(view.dtype()), static_cast<std::byte*>(copy.data()));
  return copy;
}

absl::StatusOr<DLManagedTensorVersioned*> ExportDlpack(const Tensor& tensor) {
  const std::optional<DLDataType> type = ToDlpack(tensor.dtype());
  if (!type)
    return absl::InvalidArgumentError(
        absl::StrCat(Name(tensor.dtype()), " cannot cross as DLPack"));
  struct Export {
    Tensor tensor;
    std::vector<int64_t> strides;
    DLManagedTensorVersioned managed;
  };
  auto* const held = new Export{tensor, DenseStrides(tensor.shape())};
  held->managed = {
      .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
      .manager_ctx = held,
      .deleter =
          [](DLManagedTensorVersioned* self) { delete static_cast<Export*>(self->manager_ctx); },
      .dl_tensor = {.data = tensor.data(),
                    .device = ToDlpack(tensor.device()),
                    .ndim = static_cast<int32_t>(tensor.shape().size()),
                    .dtype = *type,
                    .shape = const_cast<int64_t*>(held->tensor.shape().data()),
                    .strides = held->strides.data()}};
  return &held->managed;
}

}  // namespace limber::formats
