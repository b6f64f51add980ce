#include "python/extension/session.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <limits>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "python/extension/errors.h"
#include "vm/value_views.h"

namespace limber::python {
namespace {

using formats::Ports;

constexpr double kLongestTimeout = 1e9;  // seconds; more would overflow the clock

class ReleasedGil {
 public:
  ReleasedGil() : thread_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() { Acquire(); }

  // Runs Python's signal handlers. An exception from one stays set, for after the run.
  absl::Status CheckSignals() {
    Acquire();
    const bool raised = PyErr_CheckSignals() != 0;
    thread_ = PyEval_SaveThread();
    return raised ? absl::CancelledError() : absl::OkStatus();
  }

 private:
  void Acquire() {
    try {
      PyEval_RestoreThread(thread_);
    } catch (...) {
      // The interpreter is exiting, and ends its daemon threads by unwinding them. That would abort
      // the process here, so this thread waits for the exit instead.
      while (true) pause();
    }
  }

  PyThreadState* thread_;
};

int64_t PositiveOrDefault(std::string_view name, std::optional<int64_t> value, int64_t most) {
  if (!value || (*value >= 1 && *value <= most)) return value.value_or(0);
  const std::string message =
      absl::StrFormat("%s: expected a number from 1 to %d, got %d", name, most, *value);
  throw nb::value_error(message.c_str());
}

std::shared_ptr<const Program> Load(nb::handle path) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(path.ptr(), static_cast<void*>(&encoded)) == 0)
    throw nb::python_error();
  const std::string native = nb::steal<nb::bytes>(encoded).c_str();
  auto program = [&native] {
    const ReleasedGil released;
    return Program::Load(native);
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

nb::dict AsDict(nb::handle mapping, std::string_view argument) {
  if (PyDict_Check(mapping.ptr())) return nb::borrow<nb::dict>(mapping);
  if (!nb::hasattr(mapping, "keys")) {
    const std::string message =
        absl::StrCat(argument, ": expected a mapping from names to arrays, ", "got ",
                     Py_TYPE(mapping.ptr())->tp_name);
    throw nb::type_error(message.c_str());
  }
  nb::dict dict;
  dict.update(mapping);
  return dict;
}

size_t PositionOf(const Ports& ports, nb::handle name) {
  if (!nb::isinstance<nb::str>(name)) {
    Raise("InputError", absl::StrCat("expected the name of an ", ports.role, ", got ",
                                     FromPython(nb::repr(name))));
  }
  const absl::StatusOr<size_t> position = ports.Find(FromPython(name));
  if (!position.ok()) RaiseRunError(position.status());
  return *position;
}

}  // namespace

PythonSession::PythonSession(nb::handle path, std::optional<int64_t> threads,
                             std::optional<int64_t> memory_limit) {
  options_.threads = static_cast<int>(PositiveOrDefault("threads", threads, kMaxThreads));
  options_.memory_limit =
      PositiveOrDefault("memory_limit", memory_limit, std::numeric_limits<int64_t>::max());
  program_ = Load(path);
  input_names_ = InternNames(program_->inputs());
  output_names_ = InternNames(program_->outputs());
  options_ = idle_.emplace_back(std::make_unique<Session>(program_, options_))->options();
}

nb::tuple PythonSession::inputs() const { return DescribePorts(program_->inputs()); }
nb::tuple PythonSession::outputs() const { return DescribePorts(program_->outputs()); }

PythonSession::Inputs PythonSession::BorrowInputs(nb::handle mapping, Lender& lender) const {
  const nb::dict given = AsDict(mapping, "inputs");
  const absl::Span<const Port> ports = program_->inputs();
  Inputs inputs;
  size_t found = 0;
  for (size_t position = 0; position < ports.size(); ++position) {
    PyObject* object = PyDict_GetItemWithError(given.ptr(), input_names_[position].ptr());
    if (object != nullptr) {
      inputs.push_back(lender.Input(ports[position], nb::borrow(object)));
      ++found;
    } else {
      if (PyErr_Occurred() != nullptr) throw nb::python_error();
      inputs.emplace_back();  // The run reports it, unless it is optional.
    }
  }
  if (found != given.size()) {
    for (nb::handle name : given.keys()) PositionOf(Ports::InputsOf(*program_), name);
  }
  return inputs;
}

PythonSession::Buffers PythonSession::BorrowBuffers(nb::handle mapping, Lender& lender) const {
  Buffers buffers;
  if (mapping.is_none()) return buffers;
  const Ports ports = Ports::OutputsOf(*program_);
  buffers.objects.resize(ports.list.size());
  buffers.tensors.resize(ports.list.size());
  for (nb::handle item : AsDict(mapping, "out").items()) {
    const size_t position = PositionOf(ports, item[0]);
    buffers.objects[position] = item[1];
    buffers.tensors[position] = lender.OutputBuffer(ports.list[position], item[1]);
  }
  return buffers;
}

std::vector<OwnedValue> PythonSession::RunWithoutGil(absl::Span<const OwnedValue> inputs,
                                                     RunOptions& options) {
  if (idle_.empty()) idle_.push_back(std::make_unique<Session>(program_, options_));
  std::unique_ptr<Session> session = std::move(idle_.back());
  idle_.pop_back();

  const ValueViews views(inputs);
  absl::StatusOr<std::vector<OwnedValue>> outputs = [&] {
    ReleasedGil released;
    options.poll = [&released] { return released.CheckSignals(); };
    return session->Run(views.span(), options);
  }();
  idle_.push_back(std::move(session));

  if (outputs.ok()) return *std::move(outputs);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  RaiseRunError(outputs.status());
}

nb::dict PythonSession::Run(nb::handle inputs, nb::handle out, std::optional<double> timeout) {
  RunOptions options;
  if (timeout) {
    if (!(*timeout >= 0)) throw nb::value_error("timeout: expected 0 or more seconds");
    const std::chrono::duration<double> seconds(std::min(*timeout, kLongestTimeout));
    options.deadline =
        std::chrono::steady_clock::now() + std::chrono::ceil<std::chrono::nanoseconds>(seconds);
  }
  Lender lender;
  const Inputs borrowed = BorrowInputs(inputs, lender);
  const Buffers buffers = BorrowBuffers(out, lender);
  options.output_buffers = buffers.tensors;
  const std::vector<OwnedValue> outputs = RunWithoutGil(borrowed, options);

  nb::dict results;
  for (size_t position = 0; position < outputs.size(); ++position) {
    const bool in_buffer = position < buffers.tensors.size() && buffers.tensors[position];
    if (in_buffer) ConvertNarrowElements(*buffers.tensors[position]);
    const nb::object result =
        in_buffer ? buffers.objects[position] : OutputToPython(outputs[position]);
    // A model may list one name twice, and a buffer goes to the first.
    if (PyDict_SetDefault(results.ptr(), output_names_[position].ptr(), result.ptr()) == nullptr) {
      throw nb::python_error();
    }
  }
  return results;
}

}  // namespace limber::python
