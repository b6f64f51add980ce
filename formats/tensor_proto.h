#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/dtype.h"
#include "formats/array.h"
#include "third_party/onnx/onnx-ml.pb.h"

// ONNX's TensorProto, to and from Array. Errors do not name the tensor: the caller knows its role.
namespace limber::formats {

// The type for a TensorProto.DataType. Refuses complex numbers by name.
absl::StatusOr<DType> DTypeFromOnnx(int64_t data_type);

// Decodes a tensor that holds its own data. Where it can, the result points into `proto` and shares
// `owner`, which keeps `proto` alive; with a null `owner`, `proto` must outlive the result.
absl::StatusOr<Array> DecodeTensorProto(const onnx::TensorProto& proto,
                                        std::shared_ptr<const void> owner = nullptr);

// The same, with `raw` standing in for the tensor's raw_data, as external data does.
absl::StatusOr<Array> DecodeTensorProto(const onnx::TensorProto& proto,
                                        absl::Span<const std::byte> raw,
                                        std::shared_ptr<const void> owner);

// The size of the tensor's raw_data, for external data that states no length.
absl::StatusOr<int64_t> RawByteSize(const onnx::TensorProto& proto);

onnx::TensorProto EncodeTensorProto(const Array& array);

}  // namespace limber::formats
