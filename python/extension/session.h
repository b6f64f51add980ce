#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "formats/ports.h"
#include "python/extension/numpy.h"
#include "python/extension/values.h"
#include "vm/session.h"

namespace limber::python {

// limber.Session. Its methods are called with the GIL, which guards its members.
class PythonSession {
 public:
  PythonSession(nb::handle path, std::optional<int64_t> threads,
                std::optional<int64_t> memory_limit);
  PythonSession(const PythonSession&) = delete;
  PythonSession& operator=(const PythonSession&) = delete;

  nb::dict Run(nb::handle inputs, nb::handle out, std::optional<double> timeout);

  nb::tuple inputs() const;
  nb::tuple outputs() const;
  int threads() const { return options_.threads; }

 private:
  using Inputs = absl::InlinedVector<OwnedValue, 4>;

  // What the caller gave for the outputs, by position. Empty if nothing.
  struct Buffers {
    std::vector<nb::object> objects;
    std::vector<std::optional<Tensor>> tensors;
  };

  Inputs BorrowInputs(nb::handle mapping, Lender& lender) const;
  Buffers BorrowBuffers(nb::handle mapping, Lender& lender) const;
  std::vector<OwnedValue> RunWithoutGil(absl::Span<const OwnedValue> inputs, RunOptions& options);

  std::shared_ptr<const Program> program_;
  SessionOptions options_;
  std::vector<nb::str> input_names_;  // interned, so that a look-up compares pointers
  std::vector<nb::str> output_names_;
  // A run takes one of these, or makes another. So no call waits for a lock, be it from another
  // thread, a signal handler or a forked child.
  std::vector<std::unique_ptr<Session>> idle_;
};

}  // namespace limber::python
