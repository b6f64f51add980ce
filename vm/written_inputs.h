#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "vm/memories.h"
#include "vm/program.h"
#include "vm/slot.h"
#include "vm/tensor.h"

namespace limber::vm {

// Brings a model's writes to its inputs back to the caller. Kernels work on copies, so a run that
// fails has changed nothing.
class WrittenInputs {
 public:
  explicit WrittenInputs(absl::Span<const Port> inputs);

  size_t size() const { return writes_.size(); }

  // Refuses a tensor that cannot be written, or whose writing would change another argument.
  absl::Status Check(absl::Span<const ValueView> inputs,
                     absl::Span<const std::optional<Tensor>> output_buffers) const;

  // The run puts the last value of the i-th written input here.
  Slot& result(size_t i) { return writes_[i].result; }

  // Copies the results that lie in the caller's memory, before any of that is written.
  absl::Status Secure(absl::Span<const ValueView> inputs, Memories& memory);
  absl::Status Commit(absl::Span<const ValueView> inputs, Memories& memory);
  void Clear();

 private:
  struct Write {
    size_t input;
    Slot result;
  };

  absl::Status Refuse(const Write& write, const auto&... reason) const;

  absl::Span<const Port> ports_;
  std::vector<Write> writes_;
};

}  // namespace limber::vm
