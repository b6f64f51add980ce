#include "vm/session.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/status_macros.h"
#include "vm/cuda/queue.h"
#include "vm/float_mode.h"
#include "vm/frame.h"
#include "vm/interpreter.h"
#include "vm/run_errors.h"
#include "vm/system_limits.h"

namespace limber {
namespace {

SessionOptions WithDefaults(SessionOptions options) {
  options.threads =
      std::min(options.threads > 0 ? options.threads : vm::AvailableCores(), kMaxThreads);
  if (options.memory_limit <= 0) options.memory_limit = vm::AvailableMemory() / 4 * 3;
  return options;
}

absl::Status Compute(vm::Frame& frame, absl::Span<const ValueView> inputs) {
  const absl::Cleanup clear_registers = [&] {
    for (vm::Slot& value : frame.values) value.Clear();
    frame.team.Disband();
  };
  const vm::DefaultFloatMode float_mode;
  std::ranges::fill(frame.sizes, 0);
  frame.watchdog.Arm(*frame.options);
  vm::Memories* const memory = frame.predicted_sizes == nullptr ? &frame.memory : nullptr;
  LIMBER_RETURN_IF_ERROR(frame.inputs.Bind(inputs, memory, absl::MakeSpan(frame.values)));
  LIMBER_RETURN_IF_ERROR(frame.outputs.Bind(frame.options->output_buffers, inputs, frame.memory));
  return vm::Interpret(frame);
}

absl::Status ComputeOutputs(vm::Frame& frame, absl::Span<const ValueView> inputs,
                            std::vector<OwnedValue>& outputs) {
  LIMBER_RETURN_IF_ERROR(Compute(frame, inputs));
  LIMBER_RETURN_IF_ERROR(frame.states.SecureNext());
  return frame.outputs.Collect(frame.memory, frame.options->output_device, outputs);
}

// The GPU runs behind, so its fault comes before whatever the CPU has met since.
absl::Status FinishOnGpu(vm::Frame& frame, cuda::Queue& queue, absl::Status status) {
  status.Update(queue.Wait());
  const std::optional<cuda::Queue::Report> report = queue.fault();
  return report ? vm::KernelError(frame, {report->call_site}, report->fault) : status;
}

// A callback may try to use the session.
absl::Status ExpectIdle(const vm::Frame& frame) {
  if (frame.options == nullptr) return absl::OkStatus();
  return absl::FailedPreconditionError("the session is running");
}

[[nodiscard]] auto BeginRun(vm::Frame& frame, const RunOptions& options) {
  frame.options = &options;
  frame.memory.BeginRun();
  return absl::Cleanup([&frame] {
    frame.outputs.Clear();
    frame.states.DropNext();
    frame.memory.EndRun();
    frame.options = nullptr;
    frame.predicted_sizes = nullptr;
  });
}

}  // namespace

void WaitForGpu() {
  if (cuda::TheDriver().status.ok()) cuda::WaitForAllStreams();
}

Session::Session(std::shared_ptr<const Program> program, const SessionOptions& options)
    : program_(std::move(program)),
      options_(WithDefaults(options)),
      frame_(std::make_unique<vm::Frame>(program_->executable(), options_)) {}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

absl::StatusOr<std::vector<OwnedValue>> Session::Run(absl::Span<const ValueView> inputs,
                                                     const RunOptions& options) {
  vm::Frame& frame = *frame_;
  LIMBER_RETURN_IF_ERROR(ExpectIdle(frame));
  if (!frame.team.ReserveScratch()) {
    return absl::ResourceExhaustedError("out of memory for the kernels' scratch area");
  }
  if (!frame.memory.Has(options.output_device)) {
    return absl::InvalidArgumentError(
        "outputs cannot go to the GPU: the model was compiled for the CPU");
  }
  cuda::Queue* const gpu = frame.memory.queue();
  if (gpu != nullptr) LIMBER_RETURN_IF_ERROR(gpu->Prepare());
  const auto end_run = BeginRun(frame, options);
  std::vector<OwnedValue> outputs;  // Even after an error, the GPU may yet write to them.
  const absl::Status status = ComputeOutputs(frame, inputs, outputs);
  LIMBER_RETURN_IF_ERROR(gpu == nullptr ? status : FinishOnGpu(frame, *gpu, status));
  frame.states.Commit();
  return outputs;
}

absl::StatusOr<std::vector<std::optional<std::vector<int64_t>>>> Session::OutputShapes(
    absl::Span<const ValueView> inputs) {
  LIMBER_RETURN_IF_ERROR(ExpectIdle(*frame_));
  const RunOptions options;
  std::vector<int64_t> sizes;
  const auto end_run = BeginRun(*frame_, options);
  frame_->predicted_sizes = &sizes;
  LIMBER_RETURN_IF_ERROR(Compute(*frame_, inputs));

  std::vector<std::optional<std::vector<int64_t>>> shapes;
  absl::Span<const int64_t> rest = sizes;
  for (const Port& port : program_->outputs()) {
    const absl::Span<const int64_t> shape = rest.subspan(0, port.axes.size());
    rest.remove_prefix(shape.size());
    shapes.emplace_back();
    if (port.has_rank && !port.is_sequence && !port.is_optional) {
      shapes.back().emplace(shape.begin(), shape.end());
    }
  }
  return shapes;
}

int64_t Session::StateLength() const { return frame_->states.length(); }

absl::Status Session::ResetState() {
  LIMBER_RETURN_IF_ERROR(ExpectIdle(*frame_));
  frame_->states.Reset();
  return absl::OkStatus();
}

absl::Status Session::TruncateState(int64_t length) {
  LIMBER_RETURN_IF_ERROR(ExpectIdle(*frame_));
  return frame_->states.Truncate(length);
}

absl::Status Session::ReorderState(absl::Span<const int64_t> batches) {
  LIMBER_RETURN_IF_ERROR(ExpectIdle(*frame_));
  return frame_->states.Reorder(batches);
}

}  // namespace limber
