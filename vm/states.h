#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "vm/executable.h"
#include "vm/inputs.h"
#include "vm/memories.h"
#include "vm/slot.h"

namespace limber::vm {

// What a State holds between its runs.
struct StateContents {
  std::vector<Slot> tensors;  // nothing until the first run
  // If the contexts have been reordered, which of their first entries each one is a copy of.
  std::vector<int64_t> context_sources;
};

// The tensors of the State that a frame is working on. Every change is made to all of them or to
// none.
//
// A run shares each one's memory while the state still holds it, so an update copies it first.
// Only Extend avoids the copy: it lends the run the room past the end, which the kept tensor does
// not see until the run has succeeded.
class States {
 public:
  States(const Executable& program, Memories& memory);

  // These move the tensors from a State, and back to it.
  void Adopt(StateContents& contents);
  void Park(StateContents& contents);

  absl::Status Load(uint32_t state, Inputs& inputs, Slot& tensor);

  // The run puts the next values here. Secure them once its registers are clear; Commit cannot
  // fail.
  Slot& next(size_t state) { return next_[state]; }
  absl::Status SecureNext();
  void Commit();
  void DropNext();

  int64_t length() const;
  void Reset();
  absl::Status Truncate(int64_t length);
  absl::Status Reorder(absl::Span<const int64_t> batches);

 private:
  absl::Status MakeInitial(uint32_t state, const Inputs& inputs, Slot& tensor);
  bool IsContext(size_t state) const;
  // Applies `change` to each state's number, a reference to its tensor, and the axis that `axis`
  // names.
  absl::Status ChangeEach(int32_t format::StateT::* axis, std::string_view axis_name, auto change);

  const Executable& program_;
  Memories& memory_;
  std::vector<Slot> kept_;
  std::vector<int64_t> context_sources_;
  std::vector<Slot> next_;
};

// Gives a tensor of rank 1 or more a first axis of `length`. What it gains is not initialised, and
// is no other tensor's.
absl::Status Extend(Memories& memory, Slot& tensor, int64_t length);

}  // namespace limber::vm
