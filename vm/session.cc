#include "vm/session.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/status_macros.h"
#include "vm/float_mode.h"
#include "vm/frame.h"
#include "vm/interpreter.h"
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
  LIMBER_RETURN_IF_ERROR(frame.inputs.Bind(inputs, frame.allocator, absl::MakeSpan(frame.values)));
  LIMBER_RETURN_IF_ERROR(frame.outputs.Bind(frame.options->output_buffers, inputs));
  return vm::Interpret(frame);
}

}  // namespace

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
  // A callback may try this.
  if (frame.options != nullptr) return absl::FailedPreconditionError("the session is running");
  if (!frame.team.ReserveScratch()) {
    return absl::ResourceExhaustedError("out of memory for the kernels' scratch area");
  }
  frame.options = &options;
  frame.allocator.BeginRun();
  const absl::Cleanup end_run = [&] {
    frame.outputs.Clear();
    frame.allocator.EndRun();
    frame.options = nullptr;
  };
  LIMBER_RETURN_IF_ERROR(Compute(frame, inputs));
  return frame.outputs.Collect(frame.allocator);
}

}  // namespace limber
