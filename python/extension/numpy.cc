#define LIMBER_DEFINES_NUMPY_API
#include "python/extension/numpy.h"

#include <array>
#include <cstdint>

namespace limber::python {

void ImportNumPy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

PyArray_Descr* DescrOf(DType dtype) {
  static std::array<PyObject*, UINT8_MAX + 1> descrs;  // guarded by the GIL
  PyObject*& descr = descrs[static_cast<uint8_t>(dtype)];
  if (descr == nullptr) {
    const nb::str name(Name(dtype).data(), Name(dtype).size());
    descr = nb::module_::import_("limber._ports").attr("dtype_named")(name).release().ptr();
  }
  return reinterpret_cast<PyArray_Descr*>(descr);
}

nb::object WrapMemory(DType dtype, int rank, const npy_intp* shape, const npy_intp* strides,
                      void* data, bool writable, nb::object base) {
  // An empty tensor may have no address, and NumPy takes null as a request to allocate.
  alignas(64) static char nothing;
  nb::object array = Checked(PyArray_NewFromDescr(&PyArray_Type, NewDescrReference(dtype), rank,
                                                  shape, strides, data != nullptr ? data : &nothing,
                                                  writable ? NPY_ARRAY_WRITEABLE : 0, nullptr));
  if (PyArray_SetBaseObject(AsNumPy(array), base.release().ptr()) < 0) throw nb::python_error();
  return array;
}

}  // namespace limber::python
