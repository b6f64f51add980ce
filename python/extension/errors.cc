#include "python/extension/errors.h"

namespace limber::python {
namespace {

nb::str Decode(std::string_view text, const char* on_error) {
  const auto size = static_cast<Py_ssize_t>(text.size());
  return nb::borrow<nb::str>(Checked(PyUnicode_DecodeUTF8(text.data(), size, on_error)));
}

}  // namespace

nb::str ToPython(std::string_view text) { return Decode(text, "surrogateescape"); }

std::string FromPython(nb::handle text) {
  const nb::str string(text);
  const auto bytes = nb::borrow<nb::bytes>(
      Checked(PyUnicode_AsEncodedString(string.ptr(), "utf-8", "surrogateescape")));
  return {bytes.c_str(), bytes.size()};
}

std::string TypeName(nb::handle object) { return FromPython(nb::inst_name(object)); }

void Raise(const char* type, std::string_view message) {
  const nb::object exception = nb::module_::import_("limber.errors").attr(type);
  PyErr_SetObject(exception.ptr(), Decode(message, "backslashreplace").ptr());
  throw nb::python_error();
}

void Check(const absl::Status& status) {
  if (status.ok()) return;
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  RaiseRunError(status);
}

void RaiseRunError(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kInvalidArgument: Raise("InputError", status.message());
    case absl::StatusCode::kResourceExhausted: Raise("OutOfMemoryError", status.message());
    case absl::StatusCode::kDeadlineExceeded: Raise("DeadlineError", status.message());
    case absl::StatusCode::kCancelled: Raise("CancelledError", status.message());
    default: Raise("Error", status.message());
  }
}

}  // namespace limber::python
