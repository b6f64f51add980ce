#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "python/extension/program.h"
#include "python/extension/session_pool.h"
#include "python/extension/values.h"

namespace limber::python {

// limber.Session. Its methods are called with the GIL, which guards its members.
class PythonSession {
 public:
  // `program` is a limber.Program or a path.
  PythonSession(nb::handle program, std::optional<int64_t> threads,
                std::optional<int64_t> memory_limit);
  PythonSession(const PythonSession&) = delete;
  PythonSession& operator=(const PythonSession&) = delete;

  nb::dict Run(nb::handle inputs, nb::handle out, std::optional<double> timeout, nb::handle cancel,
               std::optional<std::string_view> device);
  nb::dict OutputShapes(nb::handle inputs);

  int64_t StateLength();
  void ResetState();
  void TruncateState(int64_t length);
  void ReorderState(const std::vector<int64_t>& batches);

  const PythonProgram& program() const { return program_; }
  int threads() const { return pool_.options().threads; }

 private:
  using Inputs = absl::InlinedVector<OwnedValue, 4>;

  // What the caller gave for the outputs, by position. Empty if nothing.
  struct Buffers {
    std::vector<nb::object> objects;
    std::vector<std::optional<Tensor>> tensors;
  };

  Inputs ReadInputs(nb::handle mapping,
                    absl::FunctionRef<OwnedValue(const Port&, nb::handle)> read) const;
  Buffers BorrowBuffers(nb::handle mapping, Lender& lender) const;
  std::vector<OwnedValue> RunWithoutGil(absl::Span<const OwnedValue> inputs, RunOptions& options,
                                        nb::handle cancel);
  SessionPool::Lease TakeSession();

  PythonProgram program_;
  SessionPool pool_;
};

}  // namespace limber::python
