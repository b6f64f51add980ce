#pragma once

#include <sys/types.h>

#include <memory>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "vm/session.h"

namespace limber::python {

// The VM's Sessions behind one limber.Session. The GIL guards it, so there is no lock that a signal
// handler or a forked child could find held.
//
// Each concurrent call gets a Session of its own. A model with state has only one, so calls take
// turns.
class SessionPool {
 public:
  SessionPool(std::shared_ptr<const Program> program, const SessionOptions& options);

  struct GiveBack {
    void operator()(Session* session) const { pool->idle_.emplace_back(session); }
    SessionPool* pool;
  };
  using Lease = std::unique_ptr<Session, GiveBack>;

  // While it waits it calls `interrupt` now and then, which may throw.
  Lease Take(absl::FunctionRef<void()> interrupt);

  const SessionOptions& options() const { return options_; }

 private:
  std::shared_ptr<const Program> program_;
  SessionOptions options_;
  std::vector<std::unique_ptr<Session>> idle_;
  // Of the one Session with state.
  std::thread::id holder_;
  pid_t holders_process_ = 0;
};

}  // namespace limber::python
