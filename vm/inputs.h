#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "vm/allocator.h"
#include "vm/program.h"
#include "vm/slot.h"
#include "vm/tensor.h"

namespace limber::vm {

// Brings each run's inputs into registers, and checks them against their ports.
class Inputs {
 public:
  explicit Inputs(absl::Span<const Port> ports);

  // Borrows `values` for the run, and puts them in the first registers.
  absl::Status Bind(absl::Span<const ValueView> values, Allocator& allocator,
                    absl::Span<Slot> registers);

  absl::Status Check(uint32_t input);

 private:
  // Where a symbol got its size in this run.
  struct Binding {
    int64_t size = -1;
    uint32_t input = 0;
    uint32_t axis = 0;
  };

  // `element` is the tensor's position in a sequence, or -1.
  absl::Status CheckTensor(uint32_t input, TensorView tensor, int64_t element);

  absl::Span<const Port> ports_;
  absl::Span<const ValueView> values_;
  std::vector<Binding> bindings_;  // by symbol
};

}  // namespace limber::vm
