#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "absl/functional/function_ref.h"
#include "capi/limber_c.h"
#include "vm/session.h"

// What the C API's opaque handles are.

struct LimberError {
  LimberErrorCode code;
  std::string message;
};

struct LimberProgram {
  std::shared_ptr<const limber::Program> program;
};

struct LimberSession {
  struct Shared {
    limber::Session session;
    std::mutex mutex;
  };
  std::shared_ptr<Shared> shared;
};

namespace limber::capi {

// Runs `body`, and lets no exception out.
LimberError* Guard(absl::FunctionRef<absl::Status()> body);

// The same, while no other thread uses the session.
LimberError* WithSession(const LimberSession& handle,
                         absl::FunctionRef<absl::Status(Session&)> body);

}  // namespace limber::capi
