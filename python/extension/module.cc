#include "nanobind/stl/optional.h"
#include "python/extension/session.h"

namespace nb = nanobind;
using limber::python::PythonSession;

// limber/_runtime.pyi has the types of what is bound here.
NB_MODULE(_runtime, module) {
  limber::python::ImportNumPy();
  nb::set_leak_warnings(false);  // A daemon thread may still hold a Session at exit.

  nb::class_<PythonSession>(module, "Session", nb::is_weak_referenceable(),
                            "A compiled model, ready to run. Threads may share one.")
      .def(nb::init<nb::handle, std::optional<int64_t>, std::optional<int64_t>>(), nb::arg("path"),
           nb::arg("threads") = nb::none(), nb::kw_only(), nb::arg("memory_limit") = nb::none(),
           "Loads a .vmb file. It holds machine code: load only files that you would run.")
      .def(
          "run", &PythonSession::Run, nb::arg("inputs"), nb::arg("out") = nb::none(), nb::kw_only(),
          nb::arg("timeout") = nb::none(),
          "Runs the model on arrays by name, and returns its outputs by name, in its own order.\n\n"
          "`out` gives arrays to write outputs into. `timeout` is in seconds.")
      .def_prop_ro("inputs", &PythonSession::inputs, "A limber.Port for each input.")
      .def_prop_ro("outputs", &PythonSession::outputs, "A limber.Port for each output.")
      .def_prop_ro("threads", &PythonSession::threads, "The most threads that one run uses.");
}
