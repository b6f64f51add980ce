#pragma once

#include "nanobind/nanobind.h"

// One extension then serves NumPy 1.23 and everything later.
#define NPY_TARGET_VERSION NPY_1_23_API_VERSION
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL limber_numpy_api
#ifndef LIMBER_DEFINES_NUMPY_API
#define NO_IMPORT_ARRAY
#endif

#include "absl/types/span.h"
#include "base/dtype.h"
#include "numpy/arrayobject.h"

namespace limber::python {

namespace nb = nanobind;

void ImportNumPy();

// NumPy's or ml_dtypes' type, in native byte order. It lives for ever.
PyArray_Descr* DescrOf(DType dtype);

// The same, as the reference that many of NumPy's functions consume.
inline PyArray_Descr* NewDescrReference(DType dtype) {
  PyArray_Descr* descr = DescrOf(dtype);
  Py_INCREF(reinterpret_cast<PyObject*>(descr));
  return descr;
}

// Takes a new reference from the C API, where null is an error.
inline nb::object Checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

inline PyArrayObject* AsNumPy(nb::handle array) {
  return reinterpret_cast<PyArrayObject*>(array.ptr());
}

inline absl::Span<const int64_t> ShapeOf(PyArrayObject* array) {
  return {PyArray_DIMS(array), static_cast<size_t>(PyArray_NDIM(array))};
}

// An array over `data`, which `base` keeps alive. Null `strides`, in bytes, mean row-major.
nb::object WrapMemory(DType dtype, int rank, const npy_intp* shape, const npy_intp* strides,
                      void* data, bool writable, nb::object base);

}  // namespace limber::python
