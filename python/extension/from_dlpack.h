#pragma once

#include "absl/status/statusor.h"
#include "python/extension/numpy.h"

namespace limber::python {

// A NumPy view of a DLPack producer's tensor. Unlike numpy.from_dlpack, it knows ml_dtypes' types.
// An error describes what came, such as "a tensor on another device".
absl::StatusOr<nb::object> ViewThroughDlpack(nb::handle producer);

}  // namespace limber::python
