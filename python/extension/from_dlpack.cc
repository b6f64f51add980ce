#include "python/extension/from_dlpack.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "formats/dlpack.h"
#include "python/extension/errors.h"

namespace limber::python {
namespace {

nb::object Export(nb::handle producer) {
  try {
    const nb::tuple version = nb::make_tuple(DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION);
    return producer.attr("__dlpack__")(nb::arg("max_version") = version);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return producer.attr("__dlpack__")();  // The protocol before version 1.
}

// A capsule that no consumer has renamed frees its tensor when it dies, so it can be the base.
absl::StatusOr<nb::object> View(const DLTensor& tensor, bool writable, nb::object capsule) {
  LIMBER_ASSIGN_OR_RETURN(const DType dtype, formats::HostDType(tensor));
  std::vector<npy_intp> strides;
  for (int axis = 0; tensor.strides != nullptr && axis < tensor.ndim; ++axis) {
    strides.push_back(tensor.strides[axis] * ByteSize(dtype));
  }
  nb::object array = WrapMemory(
      dtype, tensor.ndim, tensor.shape, strides.empty() ? nullptr : strides.data(),
      static_cast<char*>(tensor.data) + tensor.byte_offset, writable, std::move(capsule));
  if (tensor.data == nullptr && PyArray_SIZE(AsNumPy(array)) > 0) {
    return absl::InvalidArgumentError("a tensor without data");
  }
  return array;
}

}  // namespace

absl::StatusOr<nb::object> ViewThroughDlpack(nb::handle producer) {
  // PyTorch negates some tensors lazily, and exports them without the sign.
  if (nb::hasattr(producer, "is_neg") && nb::bool_(producer.attr("is_neg")())) {
    return absl::InvalidArgumentError("a lazily negated tensor; call its resolve_neg()");
  }
  nb::object capsule;
  try {
    capsule = Export(producer);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    return absl::InvalidArgumentError(
        absl::StrCat("a tensor that cannot be shared: ", FromPython(error.value())));
  }

  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0) {
    const auto* managed =
        static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
    return View(managed->dl_tensor, /*writable=*/true, std::move(capsule));
  }
  const auto* managed = static_cast<DLManagedTensorVersioned*>(
      PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
  if (managed == nullptr) throw nb::python_error();
  if (managed->version.major != DLPACK_MAJOR_VERSION) {
    return absl::InvalidArgumentError(absl::StrCat("DLPack version ", managed->version.major));
  }
  const bool writable =
      (managed->flags & (DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED)) == 0;
  return View(managed->dl_tensor, writable, std::move(capsule));
}

}  // namespace limber::python
