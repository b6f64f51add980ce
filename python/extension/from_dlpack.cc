#include "python/extension/from_dlpack.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "formats/dlpack.h"
#include "python/extension/errors.h"
#include "python/extension/gpu_tensor.h"

namespace limber::python {
namespace {

nb::object Export(nb::handle producer) {
  nb::dict options;
  if (nb::hasattr(producer, "__dlpack_device__") &&
      nb::int_(producer.attr("__dlpack_device__")()[0]).equal(nb::int_(int{kDLCUDA}))) {
    options["stream"] = kLegacyStream;
  }
  try {
    const nb::tuple version = nb::make_tuple(DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION);
    return producer.attr("__dlpack__")(nb::arg("max_version") = version, **options);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return producer.attr("__dlpack__")(**options);  // The protocol before version 1.
}

}  // namespace

absl::StatusOr<ForeignTensor> TakeThroughDlpack(nb::handle producer) {
  // PyTorch negates some tensors lazily, and exports them without the sign.
  if (nb::hasattr(producer, "is_neg") && nb::bool_(producer.attr("is_neg")())) {
    return absl::InvalidArgumentError("a lazily negated tensor; call its resolve_neg()");
  }
  // A capsule that no consumer has renamed frees its tensor when it dies.
  nb::object capsule;
  try {
    capsule = Export(producer);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    return absl::InvalidArgumentError(
        absl::StrCat("a tensor that cannot be shared: ", FromPython(error.value())));
  }

  if (PyCapsule_IsValid(capsule.ptr(), kCapsuleName) != 0) {
    const auto* managed =
        static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), kCapsuleName));
    return ForeignTensor{capsule, &managed->dl_tensor, /*is_writable=*/true};
  }
  const auto* managed = static_cast<DLManagedTensorVersioned*>(
      PyCapsule_GetPointer(capsule.ptr(), kVersionedCapsuleName));
  if (managed == nullptr) throw nb::python_error();
  if (managed->version.major != DLPACK_MAJOR_VERSION) {
    return absl::InvalidArgumentError(absl::StrCat("DLPack version ", managed->version.major));
  }
  constexpr uint64_t kUnwritable = DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED;
  return ForeignTensor{capsule, &managed->dl_tensor, (managed->flags & kUnwritable) == 0};
}

absl::StatusOr<nb::object> ViewAsNumPy(const ForeignTensor& foreign) {
  const DLTensor& tensor = *foreign.tensor;
  LIMBER_ASSIGN_OR_RETURN(const DType dtype, formats::DTypeOf(tensor));
  std::vector<npy_intp> strides;
  for (int axis = 0; tensor.strides != nullptr && axis < tensor.ndim; ++axis) {
    strides.push_back(tensor.strides[axis] * ByteSize(dtype));
  }
  nb::object array = WrapMemory(
      dtype, tensor.ndim, tensor.shape, strides.empty() ? nullptr : strides.data(),
      static_cast<char*>(tensor.data) + tensor.byte_offset, foreign.is_writable, foreign.capsule);
  if (tensor.data == nullptr && PyArray_SIZE(AsNumPy(array)) > 0) {
    return absl::InvalidArgumentError("a tensor without data");
  }
  return array;
}

}  // namespace limber::python
