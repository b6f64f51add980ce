#include <algorithm>
#include <atomic>
#include <cstring>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "capi/handles.h"
#include "formats/dlpack.h"
#include "formats/ports.h"
#include "vm/value_views.h"

static_assert(LIMBER_MAX_RANK == limber::kMaxRank);

struct LimberCall {
  using Input =
      std::variant<std::monostate, const DLTensor*, absl::Span<const DLTensor>, limber::Tensor>;

  const limber::Program& program() const { return session->program(); }

  std::shared_ptr<limber::Session> session;
  std::vector<Input> inputs;
  std::vector<const DLTensor*> buffers;
  std::vector<limber::OwnedValue> outputs;  // empty unless the last run succeeded
  limber::Device output_device = limber::Device::kCpu;
  std::shared_ptr<limber::State> state;
  std::atomic<bool> cancelled = false;
};

namespace limber::capi {
namespace {

using formats::Ports;

absl::Status Refuse(std::string_view role, const Port& port, const absl::Status& got) {
  return {got.code(), absl::StrCat(role, " '", port.name, "': expected ", DescribeType(port),
                                   ", got ", got.message())};
}

LimberError* SetInput(LimberCall& call, const char* name, LimberCall::Input input) {
  return Guard([&]() -> absl::Status {
    LIMBER_ASSIGN_OR_RETURN(const size_t position, Ports::InputsOf(call.program()).Find(name));
    call.inputs[position] = std::move(input);
    return absl::OkStatus();
  });
}

absl::StatusOr<OwnedValue> ReadInput(const Port& port, const LimberCall::Input& input) {
  if (const auto* tensor = std::get_if<const DLTensor*>(&input))
    return port.is_written ? formats::BorrowDlpack(**tensor) : formats::ReadDlpack(**tensor);
  if (const auto* strings = std::get_if<Tensor>(&input)) return *strings;
  const auto* tensors = std::get_if<absl::Span<const DLTensor>>(&input);
  if (tensors == nullptr) return OwnedValue();
  Sequence sequence;
  for (const DLTensor& tensor : *tensors) {
    LIMBER_ASSIGN_OR_RETURN(Tensor element, formats::ReadDlpack(tensor));
    sequence.push_back(std::move(element));
  }
  return sequence;
}

absl::StatusOr<std::vector<OwnedValue>> ReadInputs(const LimberCall& call) {
  std::vector<OwnedValue> values;
  for (const LimberCall::Input& input : call.inputs) {
    const Port& port = call.program().inputs()[values.size()];
    absl::StatusOr<OwnedValue> value = ReadInput(port, input);
    if (!value.ok())
      return Refuse(port.is_written ? "written input" : "input", port, value.status());
    values.push_back(*std::move(value));
  }
  return values;
}

absl::Status RefuseBuffer(const LimberCall& call, size_t position, const absl::Status& got) {
  return Refuse("the buffer for output", call.program().outputs()[position], got);
}

absl::Status Run(LimberCall& call, RunOptions options) {
  call.outputs.clear();
  std::vector<std::optional<Tensor>> buffers(call.buffers.size());
  for (size_t position = 0; position < buffers.size(); ++position) {
    if (call.buffers[position] == nullptr) continue;
    absl::StatusOr<Tensor> buffer = formats::BorrowDlpack(*call.buffers[position]);
    if (!buffer.ok()) return RefuseBuffer(call, position, buffer.status());
    buffers[position] = *std::move(buffer);
  }
  options.output_buffers = buffers;
  options.output_device = call.output_device;
  options.cancelled = &call.cancelled;
  options.state = call.state.get();
  LIMBER_ASSIGN_OR_RETURN(const std::vector<OwnedValue> inputs, ReadInputs(call));
  LIMBER_ASSIGN_OR_RETURN(call.outputs, call.session->Run(ValueViews(inputs).span(), options));
  return absl::OkStatus();
}

absl::StatusOr<absl::Span<const Tensor>> TensorsOf(const LimberCall& call, const char* name) {
  LIMBER_ASSIGN_OR_RETURN(const size_t position, Ports::OutputsOf(call.program()).Find(name));
  if (call.outputs.empty()) return absl::FailedPreconditionError("the call has no results yet");
  const OwnedValue& value = call.outputs[position];
  if (const auto* tensor = std::get_if<Tensor>(&value)) return absl::MakeSpan(tensor, 1);
  const auto* sequence = std::get_if<Sequence>(&value);
  return sequence == nullptr ? absl::Span<const Tensor>() : *sequence;
}

absl::StatusOr<const Tensor*> TensorAt(const LimberCall& call, const char* name, size_t index) {
  LIMBER_ASSIGN_OR_RETURN(const auto tensors, TensorsOf(call, name));
  if (index < tensors.size()) return &tensors[index];
  return absl::InvalidArgumentError(
      absl::StrCat("output '", name, "' has ", tensors.size(), " tensors, so none at ", index));
}

absl::StatusOr<Tensor> CopyStrings(absl::Span<const int64_t> shape, const char* const* texts,
                                   const size_t* lengths) {
  LIMBER_ASSIGN_OR_RETURN(const int64_t count, TensorByteSize(DType::kUInt8, shape));
  Strings strings;
  for (int64_t i = 0; i < count; ++i)
    strings.emplace_back(texts[i], lengths == nullptr ? std::strlen(texts[i]) : lengths[i]);
  return Tensor::OfStrings(shape, std::move(strings));
}

}  // namespace
}  // namespace limber::capi

using limber::capi::Guard;
using limber::formats::Ports;

LimberError* limber_call_create(LimberSession* session, LimberCall** call) {
  *call = nullptr;
  return Guard([&] {
    const limber::Program& program = session->session->program();
    *call =
        new LimberCall{session->session, std::vector<LimberCall::Input>(program.inputs().size()),
                       std::vector<const DLTensor*>(program.outputs().size())};
    return absl::OkStatus();
  });
}

void limber_call_free(LimberCall* call) { delete call; }

void limber_call_set_state(LimberCall* call, LimberState* state) {
  call->state = state == nullptr ? nullptr : state->state;
}

LimberError* limber_call_set_input(LimberCall* call, const char* name, const DLTensor* tensor) {
  return limber::capi::SetInput(*call, name, tensor);
}

LimberError* limber_call_set_input_sequence(LimberCall* call, const char* name,
                                            const DLTensor* tensors, size_t count) {
  return limber::capi::SetInput(*call, name, absl::MakeSpan(tensors, count));
}

LimberError* limber_call_set_input_strings(LimberCall* call, const char* name, const int64_t* shape,
                                           int32_t rank, const char* const* strings,
                                           const size_t* lengths) {
  return Guard([&]() -> absl::Status {
    LIMBER_ASSIGN_OR_RETURN(const size_t position, Ports::InputsOf(call->program()).Find(name));
    LIMBER_ASSIGN_OR_RETURN(
        call->inputs[position],
        limber::capi::CopyStrings(absl::MakeSpan(shape, rank), strings, lengths));
    return absl::OkStatus();
  });
}

LimberError* limber_call_set_output_buffer(LimberCall* call, const char* name,
                                           const DLTensor* buffer, uint64_t flags) {
  return Guard([&]() -> absl::Status {
    LIMBER_ASSIGN_OR_RETURN(const size_t position, Ports::OutputsOf(call->program()).Find(name));
    if ((flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0) {
      return limber::capi::RefuseBuffer(*call, position,
                                        absl::InvalidArgumentError("a read-only tensor"));
    }
    call->buffers[position] = buffer;
    return absl::OkStatus();
  });
}

LimberError* limber_call_set_output_device(LimberCall* call, DLDevice device) {
  return Guard([&]() -> absl::Status {
    LIMBER_ASSIGN_OR_RETURN(call->output_device, limber::formats::FromDlpack(device));
    return absl::OkStatus();
  });
}

LimberError* limber_call_output_shape(LimberCall* call, const char* name,
                                      int64_t shape[LIMBER_MAX_RANK], int32_t* rank) {
  return Guard([&]() -> absl::Status {
    LIMBER_ASSIGN_OR_RETURN(const size_t position, Ports::OutputsOf(call->program()).Find(name));
    LIMBER_ASSIGN_OR_RETURN(const auto inputs, limber::capi::ReadInputs(*call));
    LIMBER_ASSIGN_OR_RETURN(
        const auto shapes,
        call->session->OutputShapes(limber::ValueViews(inputs).span(), call->state.get()));
    const auto& known = shapes[position];
    *rank = known ? static_cast<int32_t>(known->size()) : -1;
    if (known) std::ranges::copy(*known, shape);
    return absl::OkStatus();
  });
}

LimberError* limber_call_run(LimberCall* call, double timeout_seconds) {
  limber::RunOptions options;
  if (timeout_seconds >= 0) options.deadline = limber::DeadlineAfter(timeout_seconds);
  return Guard([&] { return limber::capi::Run(*call, options); });
}

void limber_call_cancel(LimberCall* call) { call->cancelled = true; }

LimberError* limber_call_output_count(const LimberCall* call, const char* name, size_t* count) {
  return Guard([&]() -> absl::Status {
    LIMBER_ASSIGN_OR_RETURN(const auto tensors, limber::capi::TensorsOf(*call, name));
    *count = tensors.size();
    return absl::OkStatus();
  });
}

LimberError* limber_call_get_output(const LimberCall* call, const char* name, size_t index,
                                    DLManagedTensorVersioned** tensor) {
  *tensor = nullptr;
  return Guard([&]() -> absl::Status {
    LIMBER_ASSIGN_OR_RETURN(const limber::Tensor* output,
                            limber::capi::TensorAt(*call, name, index));
    const limber::Tensor shared = output->strings() == nullptr
                                      ? *output
                                      : limber::Tensor(limber::DType::kUInt32, output->shape(),
                                                       output->data(), output->owner());
    LIMBER_ASSIGN_OR_RETURN(*tensor, limber::formats::ExportDlpack(shared));
    return absl::OkStatus();
  });
}

LimberError* limber_call_get_output_string(const LimberCall* call, const char* name, size_t index,
                                           uint32_t number, const char** text, size_t* length) {
  return Guard([&]() -> absl::Status {
    LIMBER_ASSIGN_OR_RETURN(const limber::Tensor* output,
                            limber::capi::TensorAt(*call, name, index));
    if (output->strings() == nullptr || number >= output->strings()->size())
      return absl::InvalidArgumentError(absl::StrCat("output '", name, "' has no string ", number));
    const std::string& found = (*output->strings())[number];
    *text = found.c_str();
    if (length != nullptr) *length = found.size();
    return absl::OkStatus();
  });
}
