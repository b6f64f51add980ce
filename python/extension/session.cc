#include "python/extension/session.h"

#include <limits>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "formats/ports.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/vector.h"
#include "python/extension/errors.h"
#include "python/extension/gil.h"
#include "vm/value_views.h"

namespace limber::python {
namespace {

using formats::Ports;

int64_t PositiveOrDefault(std::string_view name, std::optional<int64_t> value, int64_t most) {
  if (!value || (*value >= 1 && *value <= most)) return value.value_or(0);
  const std::string message =
      absl::StrFormat("%s: expected a number from 1 to %d, got %d", name, most, *value);
  throw nb::value_error(message.c_str());
}

SessionOptions OptionsFrom(std::optional<int64_t> threads, std::optional<int64_t> memory_limit) {
  return {static_cast<int>(PositiveOrDefault("threads", threads, kMaxThreads)),
          PositiveOrDefault("memory_limit", memory_limit, std::numeric_limits<int64_t>::max())};
}

Device DeviceNamed(std::string_view name) {
  for (const Device device : kDevices) {
    if (name == Name(device)) return device;
  }
  throw nb::value_error("device: expected 'cpu' or 'cuda'");
}

// Runs Python's signal handlers, and looks at a threading.Event. An exception from either stays
// set.
absl::Status Poll(nb::handle cancel) {
  if (PyErr_CheckSignals() != 0) return absl::CancelledError();
  if (cancel.is_none()) return absl::OkStatus();
  const nb::object is_set = nb::steal(PyObject_CallMethod(cancel.ptr(), "is_set", nullptr));
  const bool goes_on = is_set.is_valid() && PyObject_IsTrue(is_set.ptr()) == 0;
  return goes_on ? absl::OkStatus() : absl::CancelledError("the run was cancelled");
}

nb::dict AsDict(nb::handle mapping, std::string_view argument) {
  if (PyDict_Check(mapping.ptr())) return nb::borrow<nb::dict>(mapping);
  if (!nb::hasattr(mapping, "keys")) {
    const std::string message = absl::StrCat(
        argument, ": expected a mapping from names to arrays, ", "got ", TypeName(mapping));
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

PythonSession::PythonSession(nb::handle program, std::optional<int64_t> threads,
                             std::optional<int64_t> memory_limit)
    : program_(nb::isinstance<PythonProgram>(program) ? nb::cast<PythonProgram>(program)
                                                      : PythonProgram(program, /*map_file=*/false)),
      threads_(threads),
      memory_limit_(memory_limit),
      session_(program_.loaded, OptionsFrom(threads, memory_limit)) {}

PythonSession::Inputs PythonSession::ReadInputs(
    nb::handle mapping, absl::FunctionRef<OwnedValue(const Port&, nb::handle)> read) const {
  const nb::dict given = AsDict(mapping, "inputs");
  const absl::Span<const Port> ports = program_.loaded->inputs();
  Inputs inputs;
  size_t found = 0;
  for (size_t position = 0; position < ports.size(); ++position) {
    const auto& [name, keys] = program_.input_ports[position];
    if (PyObject* const item = PyDict_GetItemWithError(given.ptr(), name.ptr())) {
      nb::object object = nb::borrow(item);
      if (keys && PyDict_Check(item)) object = keys->ToRow(nb::borrow<nb::dict>(item));
      inputs.push_back(read(ports[position], object));
      ++found;
    } else {
      if (PyErr_Occurred() != nullptr) throw nb::python_error();
      inputs.emplace_back();  // The run reports it, unless it is optional.
    }
  }
  if (found != given.size()) {
    for (nb::handle name : given.keys()) PositionOf(Ports::InputsOf(*program_.loaded), name);
  }
  return inputs;
}

PythonSession::Buffers PythonSession::BorrowBuffers(nb::handle mapping, Lender& lender) const {
  Buffers buffers;
  if (mapping.is_none()) return buffers;
  const Ports ports = Ports::OutputsOf(*program_.loaded);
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
                                                     RunOptions& options, nb::handle cancel) {
  if (!cancel.is_none()) Check(Poll(cancel));
  const ValueViews views(inputs);
  absl::StatusOr<std::vector<OwnedValue>> outputs = [&] {
    ReleasedGil released;
    options.poll = [&] { return released.Holding([&] { return Poll(cancel); }); };
    return session_.Run(views.span(), options);
  }();
  Check(outputs.status());
  return *std::move(outputs);
}

nb::dict PythonSession::Run(nb::handle inputs, nb::handle out, std::optional<double> timeout,
                            nb::handle cancel, std::optional<std::string_view> device,
                            State* state) {
  RunOptions options = {.state = state};
  if (timeout) {
    if (!(*timeout >= 0)) throw nb::value_error("timeout: expected 0 or more seconds");
    options.deadline = DeadlineAfter(*timeout);
  }
  Lender lender;
  const Inputs borrowed = ReadInputs(
      inputs, [&](const Port& port, nb::handle object) { return lender.Input(port, object); });
  const Buffers buffers = BorrowBuffers(out, lender);
  lender.RefuseOverlapsWithCopies();
  options.output_buffers = buffers.tensors;
  if (lender.has_gpu_input()) options.output_device = program_.loaded->device();
  if (device) options.output_device = DeviceNamed(*device);
  const std::vector<OwnedValue> outputs = RunWithoutGil(borrowed, options, cancel);
  has_used_own_state_ |= state == nullptr;
  lender.WriteBackCopies();

  nb::dict results;
  for (size_t position = 0; position < outputs.size(); ++position) {
    const bool in_buffer = position < buffers.tensors.size() && buffers.tensors[position];
    if (in_buffer) ConvertNarrowElements(*buffers.tensors[position]);
    nb::object result = in_buffer ? buffers.objects[position] : OutputToPython(outputs[position]);
    const auto& [name, keys] = program_.output_ports[position];
    if (keys && !in_buffer && PyArray_Check(result.ptr())) result = keys->ToDicts(result);
    // A model may list one name twice, and a buffer goes to the first.
    if (!results.contains(name)) results[name] = result;
  }
  return results;
}

nb::tuple PythonSession::Pickle() const {
  if (has_used_own_state_ && !program_.loaded->states().empty())
    throw nb::type_error("a Session's own state cannot be pickled; call reset_state() first");
  return nb::make_tuple(program_, threads_, memory_limit_);
}

void PythonSession::ResetState() {
  Check(session_.ResetState());
  has_used_own_state_ = false;
}

nb::dict PythonSession::OutputShapes(nb::handle inputs, State* state) {
  Lender lender;
  const Inputs described =
      ReadInputs(inputs, [&](const Port& port, nb::handle object) -> OwnedValue {
        std::vector<int64_t> shape;
        if (port.is_sequence || !nb::isinstance<nb::tuple>(object) ||
            !nb::try_cast(object, shape)) {
          return lender.Input(port, object);
        }
        return Tensor(port.dtype, shape, nullptr, nullptr);
      });
  const auto shapes =
      WithoutGil([&] { return session_.OutputShapes(ValueViews(described).span(), state); });
  Check(shapes.status());
  nb::dict results;
  for (size_t position = 0; position < shapes->size(); ++position) {
    const std::optional<std::vector<int64_t>>& shape = (*shapes)[position];
    nb::list sizes;
    for (const int64_t size : shape.value_or(std::vector<int64_t>()))
      sizes.append(size < 0 ? nb::none() : nb::int_(size));
    results[program_.output_ports[position].name] = shape ? nb::tuple(sizes) : nb::none();
  }
  return results;
}

}  // namespace limber::python
