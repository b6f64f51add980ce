#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "vm/memories.h"
#include "vm/program.h"
#include "vm/slot.h"
#include "vm/string_table.h"
#include "vm/tensor.h"

namespace limber::vm {

// Turns each run's results into values that the caller owns, in the caller's buffers if given.
class Outputs {
 public:
  Outputs(absl::Span<const Port> ports, const StringTable& strings)
      : ports_(ports), strings_(strings), results_(ports.size()), writable_(ports.size()) {}

  // Borrows `buffers` for the run.
  absl::Status Bind(absl::Span<const std::optional<Tensor>> buffers,
                    absl::Span<const ValueView> inputs, const Memories& memory);

  // Puts a tensor whose dtype and shape are set in the output's buffer, if kernels may write there.
  bool PlaceInBuffer(uint32_t output, Slot& tensor);

  Slot& result(size_t output) { return results_[output]; }

  // Call it once the registers are clear: a result that nothing else holds is not copied.
  absl::Status Collect(Memories& memory, Device device, std::vector<OwnedValue>& values);

  void Clear();

 private:
  const Tensor* buffer(size_t output) const;
  absl::Status CheckBuffer(size_t output) const;
  absl::Status Export(size_t output, Memories& memory, Device device, OwnedValue& value);
  absl::StatusOr<Tensor> HandOver(Memories& memory, Slot& tensor, Device device) const;

  absl::Span<const Port> ports_;
  const StringTable& strings_;
  absl::Span<const std::optional<Tensor>> buffers_;
  std::vector<Slot> results_;
  std::vector<bool> writable_;  // whether an output's buffer is unused, and safe for kernels
};

}  // namespace limber::vm
