#pragma once

#include <optional>

#include "python/extension/numpy.h"
#include "vm/tensor.h"

namespace limber::python {

// Takes what NumPy makes an array of, if each of its elements is a str or bytes.
std::optional<Tensor> StringsFromPython(nb::handle object);

// An array of objects, in which equal strings are one object.
nb::object StringsToPython(const Tensor& tensor);

}  // namespace limber::python
