#include "python/extension/program.h"

#include "python/extension/errors.h"
#include "python/extension/gil.h"
#include "python/extension/loading.h"
#include "vm/program_file.h"

namespace limber::python {
namespace {

std::vector<PythonPort> ToPythonPorts(absl::Span<const Port> ports) {
  std::vector<PythonPort> converted;
  for (const Port& port : ports) {
    PyObject* name = ToPython(port.name).release().ptr();
    PyUnicode_InternInPlace(&name);
    converted.push_back({nb::steal<nb::str>(name)});
    if (port.keys) converted.back().keys.emplace(port);
  }
  return converted;
}

nb::tuple DescribeAxes(absl::Span<const Port::Axis> axes) {
  nb::list shape;
  for (const Port::Axis& axis : axes) {
    if (axis.size >= 0) {
      shape.append(axis.size);
    } else {
      shape.append(axis.name.empty() ? nb::none() : ToPython(axis.name));
    }
  }
  return nb::tuple(shape);
}

nb::tuple DescribePorts(absl::Span<const Port> ports) {
  const nb::object port_type = nb::module_::import_("limber._ports").attr("Port");
  nb::list described;
  for (const Port& port : ports) {
    described.append(port_type(
        ToPython(port.name), nb::handle(reinterpret_cast<PyObject*>(DescrOf(port.dtype))),
        port.has_rank ? DescribeAxes(port.axes) : nb::none(), port.is_sequence, port.is_optional));
  }
  return nb::tuple(described);
}

}  // namespace

PythonProgram::PythonProgram(std::shared_ptr<const Program> program)
    : loaded(std::move(program)),
      input_ports(ToPythonPorts(loaded->inputs())),
      output_ports(ToPythonPorts(loaded->outputs())) {}

PythonProgram::PythonProgram(nb::handle path, bool map_file)
    : PythonProgram(LoadPath(path, {.map_file = map_file})) {}

PythonProgram PythonProgram::OfModel(nb::handle model, const nb::list& flags,
                                     nb::handle data_folder) {
  return PythonProgram(LoadModel(model, flags, data_folder));
}

PythonProgram PythonProgram::Unpickle(const nb::bytes& file) {
  return PythonProgram(LoadBytes({file.c_str(), file.size()}));
}

nb::bytes PythonProgram::Pickle() const {
  const std::string file = WithoutGil([&] { return vm::SerializeProgram(*loaded); });
  return nb::bytes(file.data(), file.size());
}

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

nb::dict PythonProgram::declared_shapes() const {
  nb::dict shapes;
  for (const absl::Span<const Port> ports : {loaded->outputs(), loaded->inputs()}) {
    for (const Port& port : ports) {
      if (port.declared_axes) shapes[ToPython(port.name)] = DescribeAxes(*port.declared_axes);
    }
  }
  return shapes;
}

nb::dict PythonProgram::map_keys() const {
  nb::dict keys;
  for (const auto* ports : {&input_ports, &output_ports}) {
    for (const PythonPort& port : *ports) {
      if (port.keys) keys[port.name] = port.keys->in_order();
    }
  }
  return keys;
}

nb::object PythonProgram::metadata() const {
  const Metadata& metadata = loaded->metadata();
  nb::dict properties;
  for (const auto& [key, value] : metadata.properties) properties[ToPython(key)] = ToPython(value);
  return nb::module_::import_("limber._ports")
      .attr("Metadata")(ToPython(metadata.producer_name), ToPython(metadata.domain),
                        ToPython(metadata.description), ToPython(metadata.graph_name),
                        ToPython(metadata.graph_description), metadata.version, properties);
}

}  // namespace limber::python
