#include "nanobind/stl/optional.h"
#include "nanobind/stl/string_view.h"
#include "nanobind/stl/vector.h"
#include "python/extension/errors.h"
#include "python/extension/gil.h"
#include "python/extension/gpu_tensor.h"
#include "python/extension/session.h"

namespace nb = nanobind;
using limber::State;
using limber::python::Check;
using limber::python::PythonProgram;
using limber::python::PythonSession;
using limber::python::WithoutGil;

// limber/_runtime.pyi has the types of what is bound here.
NB_MODULE(_runtime, module) {
  limber::python::ImportNumPy();
  nb::set_leak_warnings(false);  // A daemon thread may still hold a Session at exit.

  limber::python::BindGpuTensor(module);

  nb::class_<PythonProgram>(module, "Program", "A loaded model, which sessions may share.")
      .def(nb::init<nb::handle, bool>(), nb::arg("path"), nb::kw_only(),
           nb::arg("map_file") = false,
           "Loads a .vmb file, which holds machine code: load only files that you would run. A "
           ".onnx, .pt2 or .keras file is compiled, or found in the cache.\n\n"
           "With `map_file`, processes share the weights, but the file must not be rewritten.")
      .def_prop_ro("inputs", &PythonProgram::inputs, "A limber.Port for each input.")
      .def_prop_ro("outputs", &PythonProgram::outputs, "A limber.Port for each output.")
      .def_prop_ro("states", &PythonProgram::states,
                   "A limber.Port for each tensor that a State keeps.")
      .def_prop_ro("written_inputs", &PythonProgram::written_inputs,
                   "The names of the inputs that a run updates in place.")
      .def_prop_ro("declared_shapes", &PythonProgram::declared_shapes,
                   "By name, the shapes that an ONNX model declares for its inputs and outputs.")
      .def_prop_ro("map_keys", &PythonProgram::map_keys,
                   "By name, the keys of the inputs and outputs that hold maps.")
      .def_prop_ro("metadata", &PythonProgram::metadata, "What an ONNX model says of itself.")
      .def("__getstate__", &PythonProgram::Pickle)
      .def("__setstate__", [](PythonProgram* self, const nb::bytes& file) {
        new (self) PythonProgram(PythonProgram::Unpickle(file));
      });

  module.def("load_model", &PythonProgram::OfModel);
  module.def("has_gpu", [] { return WithoutGil(limber::HasGpu); });
  module.attr("MAX_THREADS") = limber::kMaxThreads;

  nb::class_<State>(module, "State", "What one request keeps from run to run, such as a KV cache.")
      .def_prop_ro("length", &State::length, "How many positions it holds.")
      .def(
          "reset", [](State& self) { Check(self.Reset()); }, "Makes it as it was at first.")
      .def(
          "truncate",
          [](State& self, int64_t length) {
            Check(WithoutGil([&] { return self.Truncate(length); }));
          },
          nb::arg("length"), "Keeps the first `length` positions.")
      .def(
          "reorder",
          [](State& self, const std::vector<int64_t>& batches) {
            Check(WithoutGil([&] { return self.Reorder(batches); }));
          },
          nb::arg("batches"), "Makes entry i of the batch continue what was entry batches[i].");

  nb::class_<PythonSession>(module, "Session", nb::is_weak_referenceable(),
                            "A model, ready to run. Threads may share one.")
      .def(nb::init<nb::handle, std::optional<int64_t>, std::optional<int64_t>>(),
           nb::arg("program"), nb::arg("threads") = nb::none(), nb::kw_only(),
           nb::arg("memory_limit") = nb::none(), "Takes a Program, or a path to load as one.")
      .def("__reduce__",
           [](const PythonSession& self) {
             return nb::make_tuple(nb::module_::import_("limber._load").attr("restore_session"),
                                   self.Pickle());
           })
      .def(
          "run", &PythonSession::Run, nb::arg("inputs"), nb::arg("out") = nb::none(), nb::kw_only(),
          nb::arg("timeout") = nb::none(), nb::arg("cancel") = nb::none(),
          nb::arg("device") = nb::none(), nb::arg("state") = nb::none(),
          "Runs the model on arrays by name, and returns its outputs by name, in its own order.\n\n"
          "`out` gives arrays to write outputs into. `timeout` is in seconds. Setting `cancel`, a "
          "threading.Event, stops the run. Outputs go to `device`, by default the GPU if an input "
          "is there. `state` is from new_state, and by default the session's own.")
      .def("output_shapes", &PythonSession::OutputShapes, nb::arg("inputs"), nb::kw_only(),
           nb::arg("state") = nb::none(),
           "The shapes that a run on these arrays or shapes would give, with None where data "
           "decides.")
      .def(
          "new_state", [](PythonSession& self) { return self.session().NewState(); },
          "An empty State, for one request.")
      .def("reset_state", &PythonSession::ResetState, "State.reset for the session's own state.")
      .def(
          "truncate_state",
          [](PythonSession& self, int64_t length) {
            Check(WithoutGil([&] { return self.session().TruncateState(length); }));
          },
          nb::arg("length"), "State.truncate for the session's own state.")
      .def(
          "reorder_state",
          [](PythonSession& self, const std::vector<int64_t>& batches) {
            Check(WithoutGil([&] { return self.session().ReorderState(batches); }));
          },
          nb::arg("batches"), "State.reorder for the session's own state.")
      .def_prop_ro(
          "state_length", [](PythonSession& self) { return self.session().StateLength(); },
          "State.length for the session's own state.")
      .def_prop_ro("program", &PythonSession::program)
      .def_prop_ro("inputs", [](const PythonSession& self) { return self.program().inputs(); })
      .def_prop_ro("outputs", [](const PythonSession& self) { return self.program().outputs(); })
      .def_prop_ro(
          "threads", [](PythonSession& self) { return self.session().options().threads; },
          "The most threads that one run uses.");
}
