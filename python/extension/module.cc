#include "nanobind/stl/optional.h"
#include "nanobind/stl/string_view.h"
#include "nanobind/stl/vector.h"
#include "python/extension/gpu_tensor.h"
#include "python/extension/session.h"

namespace nb = nanobind;
using limber::python::PythonProgram;
using limber::python::PythonSession;

// limber/_runtime.pyi has the types of what is bound here.
NB_MODULE(_runtime, module) {
  limber::python::ImportNumPy();
  nb::set_leak_warnings(false);  // A daemon thread may still hold a Session at exit.

  limber::python::BindGpuTensor(module);

  nb::class_<PythonProgram>(module, "Program", "A loaded model, which sessions may share.")
      .def(nb::init<nb::handle>(), nb::arg("path"),
           "Loads a .vmb file. It holds machine code: load only files that you would run.")
      .def_prop_ro("inputs", &PythonProgram::inputs, "A limber.Port for each input.")
      .def_prop_ro("outputs", &PythonProgram::outputs, "A limber.Port for each output.")
      .def_prop_ro("states", &PythonProgram::states,
                   "A limber.Port for each tensor that a session keeps.");

  nb::class_<PythonSession>(module, "Session", nb::is_weak_referenceable(),
                            "A model, ready to run, and its state. Threads may share one.")
      .def(nb::init<nb::handle, std::optional<int64_t>, std::optional<int64_t>>(),
           nb::arg("program"), nb::arg("threads") = nb::none(), nb::kw_only(),
           nb::arg("memory_limit") = nb::none(),
           "Takes a Program, or the path of a .vmb file to load as one.")
      .def(
          "run", &PythonSession::Run, nb::arg("inputs"), nb::arg("out") = nb::none(), nb::kw_only(),
          nb::arg("timeout") = nb::none(), nb::arg("cancel") = nb::none(),
          nb::arg("device") = nb::none(),
          "Runs the model on arrays by name, and returns its outputs by name, in its own order.\n\n"
          "`out` gives arrays to write outputs into. `timeout` is in seconds. Setting `cancel`, a "
          "threading.Event, stops the run. Outputs go to `device`, by default the GPU if an input "
          "is there.")
      .def("output_shapes", &PythonSession::OutputShapes, nb::arg("inputs"),
           "The shapes that a run on these arrays or shapes would give, with None where data "
           "decides.")
      .def("reset_state", &PythonSession::ResetState, "Makes the state as it was at first.")
      .def("truncate_state", &PythonSession::TruncateState, nb::arg("length"),
           "Keeps the first `length` positions of the state.")
      .def("reorder_state", &PythonSession::ReorderState, nb::arg("batches"),
           "Makes entry i of the batch continue what was entry batches[i].")
      .def_prop_ro("state_length", &PythonSession::StateLength,
                   "How many positions the state holds.")
      .def_prop_ro("program", &PythonSession::program)
      .def_prop_ro("inputs", [](const PythonSession& self) { return self.program().inputs(); })
      .def_prop_ro("outputs", [](const PythonSession& self) { return self.program().outputs(); })
      .def_prop_ro("threads", &PythonSession::threads, "The most threads that one run uses.");
}
