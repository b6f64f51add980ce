#include <utility>

#include "base/status_macros.h"
#include "vm/cuda/queue.h"
#include "vm/kept_state.h"
#include "vm/session.h"

namespace limber {
namespace {

absl::Status Rearrange(vm::KeptState& kept, absl::FunctionRef<absl::Status(vm::States&)> change) {
  return kept.InFrame(vm::KeptState::Use::kChange, [&](vm::Frame& frame) {
    cuda::Queue* const gpu = frame.memory.queue();
    if (gpu != nullptr) LIMBER_RETURN_IF_ERROR(gpu->Prepare());
    absl::Status status = frame.memory.InTurn([&] { return change(frame.states); });
    // The next run may be on another frame's stream.
    if (gpu != nullptr) status.Update(gpu->Wait());
    frame.memory.TrimIdle();
    return status;
  });
}

}  // namespace

State::State(std::unique_ptr<vm::KeptState> kept) : kept_(std::move(kept)) {}
State::State(State&&) noexcept = default;
State& State::operator=(State&&) noexcept = default;
State::~State() = default;

int64_t State::length() const { return kept_->length(); }

absl::Status State::Reset() {
  return kept_->InFrame(vm::KeptState::Use::kReset, [](vm::Frame& frame) {
    frame.states.Reset();
    frame.memory.TrimIdle();
    return absl::OkStatus();
  });
}

absl::Status State::Truncate(int64_t length) {
  return Rearrange(*kept_, [&](vm::States& states) { return states.Truncate(length); });
}

absl::Status State::Reorder(absl::Span<const int64_t> batches) {
  return Rearrange(*kept_, [&](vm::States& states) { return states.Reorder(batches); });
}

}  // namespace limber
