#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "python/extension/maps.h"
#include "python/extension/numpy.h"
#include "vm/program.h"

namespace limber::python {

// What a run needs to know of a port, as Python's objects.
struct PythonPort {
  nb::str name;  // interned, so that a look-up compares pointers
  std::optional<MapKeys> keys;
};

// limber.Program.
struct PythonProgram {
  explicit PythonProgram(std::shared_ptr<const Program> program);
  // Of a `.vmb` file or a model.
  PythonProgram(nb::handle path, bool map_file);

  // `model` is a path, or the bytes of a model.
  static PythonProgram OfModel(nb::handle model, const nb::list& flags, nb::handle data_folder);

  static PythonProgram Unpickle(const nb::bytes& file);
  nb::bytes Pickle() const;

  nb::tuple inputs() const;
  nb::tuple outputs() const;
  nb::tuple states() const;
  nb::tuple written_inputs() const;
  nb::dict declared_shapes() const;
  nb::dict map_keys() const;
  nb::object metadata() const;

  std::shared_ptr<const Program> loaded;
  std::vector<PythonPort> input_ports;
  std::vector<PythonPort> output_ports;
};

}  // namespace limber::python
