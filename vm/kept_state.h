#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "vm/claim.h"
#include "vm/frame_pool.h"
#include "vm/states.h"

namespace limber::vm {

// What a State is: the tensors of one request between its runs, when they belong to no frame.
class KeptState {
 public:
  // A session's own state serves one thread until it is reset, since nothing else tells apart the
  // requests that share it.
  enum class Users : uint8_t { kAnyThread, kOneThread };
  enum class Use : uint8_t { kRead, kChange, kReset };

  KeptState(std::shared_ptr<FramePool> frames, Users users);
  ~KeptState();

  const FramePool& frames() const { return *frames_; }
  int64_t length() const { return length_; }

  // Calls `body` with a frame whose `states` are these tensors.
  absl::Status InFrame(Use use, absl::FunctionRef<absl::Status(Frame&)> body);

 private:
  absl::Status CheckOwner(Use use) const;
  absl::Status Take(Use use);
  void RecordUse(Use use);

  std::shared_ptr<FramePool> frames_;
  const Users users_;
  Claim claim_;
  std::atomic<ThreadToken> owner_ = kNoThread;
  bool has_displaced_a_thread_ = false;
  std::atomic<int64_t> length_ = 0;
  StateContents contents_;
};

}  // namespace limber::vm
