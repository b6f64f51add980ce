#pragma once

#include <memory>
#include <vector>

#include "python/extension/numpy.h"
#include "vm/program.h"

namespace limber::python {

// limber.Program.
struct PythonProgram {
  PythonProgram(nb::handle path, bool map_file);

  nb::tuple inputs() const;
  nb::tuple outputs() const;
  nb::tuple states() const;
  nb::tuple written_inputs() const;

  std::shared_ptr<const Program> loaded;
  std::vector<nb::str> input_names;  // interned, so that a look-up compares pointers
  std::vector<nb::str> output_names;
};

}  // namespace limber::python
