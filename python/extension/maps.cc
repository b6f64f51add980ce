#include "python/extension/maps.h"

#include "absl/strings/str_cat.h"
#include "python/extension/errors.h"

namespace limber::python {

MapKeys::MapKeys(const Port& port) : port_(&port) {
  const Tensor& keys = port.keys.value();
  nb::list list;
  nb::dict columns;
  for (int64_t i = 0; i < keys.element_count(); ++i) {
    list.append(keys.dtype() == DType::kString ? nb::object(ToPython(keys.string_at(i)))
                                               : nb::int_(keys.elements<int64_t>()[i]));
    columns[list[i]] = i;
  }
  in_order_ = nb::tuple(list);
  list.sort();
  for (const nb::handle key : list) columns_[key] = columns[key];
}

nb::object MapKeys::ToRow(const nb::dict& map) const {
  const npy_intp shape[] = {1, static_cast<npy_intp>(in_order_.size())};
  nb::object row = Checked(PyArray_Zeros(2, shape, NewDescrReference(port_->dtype), 0));
  if (port_->dtype == DType::kString) row.attr("fill")("");
  for (const auto& [key, value] : map) {
    if (!columns_.contains(key)) continue;
    try {
      row[nb::make_tuple(0, columns_[key])] = value;
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_Exception)) throw;
      Raise("InputError", absl::StrCat("input '", port_->name, "', key ", FromPython(nb::repr(key)),
                                       ": ", FromPython(error.value())));
    }
  }
  return row;
}

nb::list MapKeys::ToDicts(nb::handle rows) const {
  const absl::Span<const int64_t> shape = ShapeOf(AsNumPy(rows));
  if (shape.size() != 2 || shape[1] != in_order_.size())
    Raise("Error", absl::StrCat("output '", port_->name, "' has no column for each key"));
  nb::list dicts;
  for (const nb::handle row : nb::list(rows.attr("tolist")())) {
    const nb::object dict = Checked(PyDict_Copy(columns_.ptr()));
    for (Py_ssize_t i = 0; i < shape[1]; ++i)
      PyDict_SetItem(dict.ptr(), PyTuple_GetItem(in_order_.ptr(), i), PyList_GetItem(row.ptr(), i));
    dicts.append(dict);
  }
  return dicts;
}

}  // namespace limber::python
