#include "vm/session.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "vm/cuda/queue.h"
#include "vm/float_mode.h"
#include "vm/frame.h"
#include "vm/frame_pool.h"
#include "vm/interpreter.h"
#include "vm/kept_state.h"
#include "vm/run_errors.h"

namespace limber {
namespace {

using vm::KeptState;

absl::Status Compute(vm::Frame& frame, absl::Span<const ValueView> inputs) {
  const absl::Cleanup clear_registers = [&] {
    for (vm::Slot& value : frame.values) value.Clear();
    frame.team.Disband();
  };
  const vm::DefaultFloatMode float_mode;
  std::ranges::fill(frame.sizes, 0);
  vm::Memories* const memory = frame.predicted_sizes == nullptr ? &frame.memory : nullptr;
  const auto buffers = frame.options->output_buffers;
  LIMBER_RETURN_IF_ERROR(frame.inputs.Bind(inputs, memory, absl::MakeSpan(frame.values)));
  LIMBER_RETURN_IF_ERROR(frame.outputs.Bind(buffers, inputs, frame.memory));
  if (memory != nullptr) LIMBER_RETURN_IF_ERROR(frame.written_inputs.Check(inputs, buffers));
  absl::Status status = vm::Interpret(frame);
  if (!absl::IsInvalidArgument(status) || !frame.inputs.sizes_differ()) return status;
  // An operator has refused sizes, and these are the likely cause.
  return absl::InvalidArgumentError(
      absl::StrCat(status.message(), "; ", frame.inputs.disagreement()));
}

absl::Status ComputeOutputs(vm::Frame& frame, absl::Span<const ValueView> inputs,
                            std::vector<OwnedValue>& outputs) {
  LIMBER_RETURN_IF_ERROR(Compute(frame, inputs));
  LIMBER_RETURN_IF_ERROR(frame.states.SecureNext());
  LIMBER_RETURN_IF_ERROR(frame.written_inputs.Secure(inputs, frame.memory));
  return frame.outputs.Collect(frame.memory, frame.options->output_device, outputs);
}

// The GPU runs behind, so its fault comes before whatever the CPU has met since.
absl::Status WaitForQueue(vm::Frame& frame, absl::Status status) {
  cuda::Queue* const queue = frame.memory.queue();
  if (queue == nullptr) return status;
  status.Update(queue->Wait());
  const std::optional<cuda::Queue::Report> report = queue->fault();
  return report ? vm::KernelError(frame, {report->call_site}, report->fault) : status;
}

void DropResults(vm::Frame& frame) {
  frame.outputs.Clear();
  frame.written_inputs.Clear();
  frame.states.DropNext();
  frame.strings.Clear();
}

[[nodiscard]] auto BeginRun(vm::Frame& frame, const RunOptions& options) {
  frame.is_running.store(true, std::memory_order_relaxed);
  frame.options = &options;
  frame.watchdog.Arm(options);
  frame.memory.BeginRun();
  return absl::Cleanup([&frame] {
    DropResults(frame);
    frame.memory.EndRun();
    frame.watchdog.Disarm();
    frame.options = nullptr;
    frame.predicted_sizes = nullptr;
    frame.is_running.store(false, std::memory_order_relaxed);
  });
}

absl::Status RunInFrame(vm::Frame& frame, absl::Span<const ValueView> inputs,
                        const RunOptions& options, std::vector<OwnedValue>& outputs) {
  if (!frame.team.ReserveScratch()) {
    return absl::ResourceExhaustedError("out of memory for the kernels' scratch area");
  }
  if (!frame.memory.Has(options.output_device)) {
    return absl::InvalidArgumentError(
        "outputs cannot go to the GPU: the model was compiled for the CPU");
  }
  if (frame.memory.queue() != nullptr) LIMBER_RETURN_IF_ERROR(frame.memory.queue()->Prepare());
  const auto end_run = BeginRun(frame, options);
  const absl::Status status = frame.memory.InTurn([&] {
    absl::Status attempt = WaitForQueue(frame, ComputeOutputs(frame, inputs, outputs));
    if (absl::IsResourceExhausted(attempt)) {
      DropResults(frame);
      outputs.clear();
    }
    return attempt;
  });
  // A run that is stopped while it waits for memory sees that as a failed allocation.
  if (!status.ok()) return frame.watchdog.has_stopped() ? frame.watchdog.status() : status;
  if (frame.written_inputs.size() > 0)
    LIMBER_RETURN_IF_ERROR(WaitForQueue(frame, frame.written_inputs.Commit(inputs, frame.memory)));
  frame.states.Commit();
  return absl::OkStatus();
}

}  // namespace

bool HasGpu() { return cuda::TheDriver().status.ok(); }

void WaitForGpu() {
  if (HasGpu()) cuda::WaitForAllStreams();
}

Session::Session(std::shared_ptr<const Program> program, const SessionOptions& options)
    : frames_(vm::FramePool::Create(std::move(program), options)),
      own_state_(std::make_unique<KeptState>(frames_, KeptState::Users::kOneThread)) {}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

const Program& Session::program() const { return frames_->program(); }

const SessionOptions& Session::options() const { return frames_->options(); }

State Session::NewState() const {
  return State(std::make_unique<KeptState>(frames_, KeptState::Users::kAnyThread));
}

absl::StatusOr<KeptState*> Session::Resolve(State* state) {
  KeptState* const kept = (state == nullptr ? own_state_ : *state).kept_.get();
  if (kept != nullptr && &kept->frames() == frames_.get()) return kept;
  return absl::InvalidArgumentError("the state is not one that this session made");
}

absl::StatusOr<std::vector<OwnedValue>> Session::Run(absl::Span<const ValueView> inputs,
                                                     const RunOptions& options) {
  LIMBER_ASSIGN_OR_RETURN(KeptState* const state, Resolve(options.state));
  std::vector<OwnedValue> outputs;  // Even after an error, the GPU may yet write to them.
  LIMBER_RETURN_IF_ERROR(state->InFrame(KeptState::Use::kChange, [&](vm::Frame& frame) {
    return RunInFrame(frame, inputs, options, outputs);
  }));
  return outputs;
}

absl::StatusOr<std::vector<std::optional<std::vector<int64_t>>>> Session::OutputShapes(
    absl::Span<const ValueView> inputs, State* state) {
  LIMBER_ASSIGN_OR_RETURN(KeptState* const kept, Resolve(state));
  std::vector<int64_t> sizes;
  LIMBER_RETURN_IF_ERROR(kept->InFrame(KeptState::Use::kRead, [&](vm::Frame& frame) {
    const RunOptions options;
    const auto end_run = BeginRun(frame, options);
    frame.predicted_sizes = &sizes;
    return frame.memory.InTurn([&] { return Compute(frame, inputs); });
  }));

  std::vector<std::optional<std::vector<int64_t>>> shapes;
  absl::Span<const int64_t> rest = sizes;
  for (const Port& port : program().outputs()) {
    const absl::Span<const int64_t> shape = rest.subspan(0, port.axes.size());
    rest.remove_prefix(shape.size());
    shapes.emplace_back();
    if (port.has_rank && !port.is_sequence && !port.is_optional) {
      shapes.back().emplace(shape.begin(), shape.end());
    }
  }
  return shapes;
}

int64_t Session::StateLength() const { return own_state_.length(); }

absl::Status Session::ResetState() { return own_state_.Reset(); }

absl::Status Session::TruncateState(int64_t length) { return own_state_.Truncate(length); }

absl::Status Session::ReorderState(absl::Span<const int64_t> batches) {
  return own_state_.Reorder(batches);
}

}  // namespace limber
