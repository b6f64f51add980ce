#include "python/extension/program.h"

#include <string>

#include "python/extension/errors.h"
#include "python/extension/gil.h"

namespace limber::python {
namespace {

std::shared_ptr<const Program> Load(nb::handle path, const LoadOptions& options) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(path.ptr(), static_cast<void*>(&encoded)) == 0)
    throw nb::python_error();
  const std::string native = nb::steal<nb::bytes>(encoded).c_str();
  auto program = [&] {
    const ReleasedGil released;
    return Program::Load(native, options);
  }();
  if (!program.ok()) Raise("LoadError", program.status().message());
  return *std::move(program);
}

std::vector<nb::str> InternNames(absl::Span<const Port> ports) {
  std::vector<nb::str> names;
  for (const Port& port : ports) {
    PyObject* name = ToPython(port.name).release().ptr();
    PyUnicode_InternInPlace(&name);
    names.push_back(nb::steal<nb::str>(name));
  }
  return names;
}

nb::tuple DescribePorts(absl::Span<const Port> ports) {
  const nb::object port_type = nb::module_::import_("limber._ports").attr("Port");
  nb::list described;
  for (const Port& port : ports) {
    nb::list shape;
    for (const Port::Axis& axis : port.axes) {
      if (axis.size >= 0) {
        shape.append(axis.size);
      } else {
        shape.append(axis.name.empty() ? nb::none() : ToPython(axis.name));
      }
    }
    described.append(port_type(
        ToPython(port.name), nb::handle(reinterpret_cast<PyObject*>(DescrOf(port.dtype))),
        port.has_rank ? nb::tuple(shape) : nb::none(), port.is_sequence, port.is_optional));
  }
  return nb::tuple(described);
}

}  // namespace

PythonProgram::PythonProgram(nb::handle path, bool map_file)
    : loaded(Load(path, {.map_file = map_file})),
      input_names(InternNames(loaded->inputs())),
      output_names(InternNames(loaded->outputs())) {}

nb::tuple PythonProgram::inputs() const { return DescribePorts(loaded->inputs()); }
nb::tuple PythonProgram::outputs() const { return DescribePorts(loaded->outputs()); }
nb::tuple PythonProgram::states() const { return DescribePorts(loaded->states()); }

nb::tuple PythonProgram::written_inputs() const {
  nb::list names;
  for (const Port& port : loaded->inputs()) {
    if (port.is_written) names.append(ToPython(port.name));
  }
  return nb::tuple(names);
}

}  // namespace limber::python
