#include "python/extension/strings.h"

#include <vector>

#include "python/extension/errors.h"

namespace limber::python {
namespace {

absl::Span<PyObject*> ObjectsOf(nb::handle array) {
  return {static_cast<PyObject**>(PyArray_DATA(AsNumPy(array))),
          static_cast<size_t>(PyArray_SIZE(AsNumPy(array)))};
}

}  // namespace

std::optional<Tensor> StringsFromPython(nb::handle object) {
  const nb::object array = Checked(PyArray_FromAny(object.ptr(), NewDescrReference(DType::kString),
                                                   0, 0, NPY_ARRAY_CARRAY_RO, nullptr));
  Strings strings;
  for (const nb::handle element : ObjectsOf(array)) {
    if (element && nb::isinstance<nb::str>(element)) {
      strings.push_back(FromPython(element));
    } else if (nb::bytes bytes; element && nb::try_cast(element, bytes)) {
      strings.emplace_back(bytes.c_str(), bytes.size());
    } else {
      return std::nullopt;
    }
  }
  absl::StatusOr<Tensor> tensor = Tensor::OfStrings(ShapeOf(AsNumPy(array)), std::move(strings));
  Check(tensor.status());
  return *std::move(tensor);
}

nb::object StringsToPython(const Tensor& tensor) {
  std::vector<nb::str> strings;
  for (const std::string& text : *tensor.strings()) strings.push_back(ToPython(text));
  nb::object array =
      Checked(PyArray_Empty(static_cast<int>(tensor.shape().size()), tensor.shape().data(),
                            NewDescrReference(DType::kString), /*is_f_order=*/0));
  const uint32_t* position = tensor.elements<const uint32_t>().data();
  for (PyObject*& element : ObjectsOf(array))
    Py_XDECREF(std::exchange(element, strings[*position++].inc_ref().ptr()));
  return array;
}

}  // namespace limber::python
