#include "python/extension/loading.h"

#include <string>

#include "base/descriptor.h"
#include "base/status_macros.h"
#include "cache/compiled_model.h"
#include "python/extension/errors.h"
#include "python/extension/gil.h"

namespace limber::python {
namespace {

std::string Native(nb::handle path) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(path.ptr(), static_cast<void*>(&encoded)) == 0)
    throw nb::python_error();
  return nb::steal<nb::bytes>(encoded).c_str();
}

SharedProgram LoadOrRaise(auto load) {
  absl::StatusOr<SharedProgram> program = WithoutGil(load);
  if (!program.ok()) Raise("LoadError", program.status().message());
  return *std::move(program);
}

SharedProgram Compile(cache::Request request, const LoadOptions& options) {
  request.compiler = Native(nb::module_::import_("limber._compile").attr("find_vmc")());
  absl::StatusOr<vm::ProgramImage> image = [&] {
    ReleasedGil released;
    request.poll = [&] {
      return released.Holding(PyErr_CheckSignals) == 0 ? absl::OkStatus() : absl::CancelledError();
    };
    return cache::CompiledModel(request, options);
  }();
  // Ctrl-C ends vmc as well, perhaps first.
  if (PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0) throw nb::python_error();
  if (!image.ok()) Raise("CompileError", image.status().message());
  return LoadOrRaise([&] { return vm::LoadProgram(*std::move(image)); });
}

}  // namespace

SharedProgram LoadPath(nb::handle path, const LoadOptions& options) {
  const std::string native = Native(path);
  if (cache::IsModelFile(native)) return Compile({.model = native}, options);
  return LoadOrRaise([&] { return Program::Load(native, options); });
}

SharedProgram LoadModel(nb::handle model, const nb::list& flags, nb::handle data_folder) {
  cache::Request request = {.data_folder = Native(data_folder)};
  for (const nb::handle flag : flags) request.flags.push_back(Native(flag));
  if (nb::bytes bytes; nb::try_cast(model, bytes)) {
    request.contents.emplace(bytes.c_str(), bytes.size());
  } else {
    request.model = Native(model);
  }
  return Compile(std::move(request), {});
}

SharedProgram LoadBytes(std::string_view file) {
  return LoadOrRaise([&]() -> absl::StatusOr<SharedProgram> {
    LIMBER_ASSIGN_OR_RETURN(const Descriptor copy, Descriptor::InMemory(file));
    return Program::Load(copy.path());
  });
}

}  // namespace limber::python
