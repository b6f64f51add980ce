#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "vm/memories.h"
#include "vm/program.h"
#include "vm/slot.h"
#include "vm/string_table.h"
#include "vm/tensor.h"

namespace limber::vm {

// Brings each run's inputs into registers, and checks them and the states against their ports.
class Inputs {
 public:
  Inputs(absl::Span<const Port> ports, absl::Span<const Port> states, StringTable& strings);

  // Borrows `values` for the run, and puts them in the first registers. Without `memory`, only
  // their types and shapes are used.
  absl::Status Bind(absl::Span<const ValueView> values, Memories* memory,
                    absl::Span<Slot> registers);

  absl::Status Check(uint32_t input);
  absl::Status CheckState(const Port& state, TensorView tensor) {
    return CheckTensor(state, tensor, -1);
  }

  // Whether axes with a symbol that may differ have done so, and the first such pair in words.
  bool sizes_differ() const { return !disagreement_.empty(); }
  const std::string& disagreement() const { return disagreement_; }

  // The size that an axis must have after what has been checked so far, or -1 if any will do.
  int64_t SizeOf(const Port::Axis& axis) const {
    return axis.symbol < 0 ? axis.size : bindings_[axis.symbol].size;
  }

 private:
  // Where a symbol got its size in this run.
  struct Binding {
    int64_t size = -1;
    const Port* port = nullptr;
    uint32_t axis = 0;
  };

  // `element` is the tensor's position in a sequence, or -1.
  absl::Status CheckTensor(const Port& port, TensorView tensor, int64_t element);

  bool IsState(const Port& port) const;
  std::string Subject(const Port& port) const;
  absl::Status Mismatch(const Port& port, const auto&... got) const;

  absl::Span<const Port> ports_;
  absl::Span<const Port> states_;
  StringTable& strings_;
  absl::Span<const ValueView> values_;
  std::vector<Binding> bindings_;  // by symbol
  std::string disagreement_;
};

}  // namespace limber::vm
