#pragma once

#include <memory>
#include <string_view>

#include "python/extension/numpy.h"
#include "vm/program.h"

// Each of these lets other threads run meanwhile, and raises CompileError or LoadError.
namespace limber::python {

using SharedProgram = std::shared_ptr<const Program>;

// A `.vmb` file, or a model that is compiled by default.
SharedProgram LoadPath(nb::handle path, const LoadOptions& options);
// A path or the bytes of a model, whatever its name.
SharedProgram LoadModel(nb::handle model, const nb::list& flags, nb::handle data_folder);
SharedProgram LoadBytes(std::string_view file);

}  // namespace limber::python
