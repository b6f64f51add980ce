#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "python/extension/program.h"
#include "python/extension/values.h"
#include "vm/session.h"

namespace limber::python {

// limber.Session. Its methods are called with the GIL.
class PythonSession {
 public:
  // `program` is a limber.Program or a path.
  PythonSession(nb::handle program, std::optional<int64_t> threads,
                std::optional<int64_t> memory_limit);
  PythonSession(const PythonSession&) = delete;
  PythonSession& operator=(const PythonSession&) = delete;

  nb::dict Run(nb::handle inputs, nb::handle out, std::optional<double> timeout, nb::handle cancel,
               std::optional<std::string_view> device, State* state);
  nb::dict OutputShapes(nb::handle inputs, State* state);

  // The arguments that make another like it.
  nb::tuple Pickle() const;
  void ResetState();

  Session& session() { return session_; }
  const PythonProgram& program() const { return program_; }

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

  PythonProgram program_;
  std::optional<int64_t> threads_;
  std::optional<int64_t> memory_limit_;
  bool has_used_own_state_ = false;
  Session session_;
};

}  // namespace limber::python
