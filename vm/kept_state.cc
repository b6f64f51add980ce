#include "vm/kept_state.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/status_macros.h"

namespace limber::vm {

KeptState::KeptState(std::shared_ptr<FramePool> frames, Users users)
    : frames_(std::move(frames)),
      users_(users),
      contents_{.tensors = std::vector<Slot>(frames_->program().states().size())} {}

KeptState::~KeptState() {
  for (Slot& tensor : contents_.tensors) {
    // A fork may have caught it half parked.
    Block* const block = tensor.block.release();
    if (block != nullptr && claim_.holder() == kNoThread && --block->references == 0)
      Allocator::DestroyParked(block, frames_->budget(), tensor.device);
  }
}

absl::Status KeptState::CheckOwner(Use use) const {
  if (use == Use::kReset || !IsAnotherThread(owner_)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "the session's own state belongs to another thread, which used or reset it last; give each "
      "request a state of its own, from new_state, NewState or limber_state_create");
}

absl::Status KeptState::Take(Use use) {
  // Checked before the claim too, so that a thread which is refused never gets in the owner's way.
  LIMBER_RETURN_IF_ERROR(CheckOwner(use));
  if (!claim_.TryTake()) {
    return absl::FailedPreconditionError(
        WasLostInFork(claim_.holder())
            ? "the state was in use when the process forked, so it is lost"
            : "the state is in use by a call that is running; give each request a state of its "
              "own");
  }
  absl::Status status = CheckOwner(use);
  if (!status.ok()) claim_.Release();
  return status;
}

void KeptState::RecordUse(Use use) {
  if (users_ == Users::kAnyThread || use == Use::kRead) return;
  if (use == Use::kReset && IsAnotherThread(owner_)) has_displaced_a_thread_ = true;
  // A thread that has lost its tokens to a reset must never find the state free, and go on.
  owner_ = use == Use::kChange || has_displaced_a_thread_ ? ThisThread() : kNoThread;
}

absl::Status KeptState::InFrame(Use use, absl::FunctionRef<absl::Status(Frame&)> body) {
  if (frames_->program().states().empty()) return body(*frames_->Take());
  LIMBER_RETURN_IF_ERROR(Take(use));
  const absl::Cleanup release = [&] { claim_.Release(); };
  const FramePool::Lease frame = frames_->Take();
  frame->states.Adopt(contents_);
  const absl::Cleanup park = [&] {
    length_ = frame->states.length();
    frame->states.Park(contents_);
  };
  LIMBER_RETURN_IF_ERROR(body(*frame));
  RecordUse(use);
  return absl::OkStatus();
}

}  // namespace limber::vm
