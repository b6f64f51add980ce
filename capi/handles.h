#pragma once

#include <memory>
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
  std::shared_ptr<limber::Session> session;
};

struct LimberState {
  std::shared_ptr<limber::State> state;
};

namespace limber::capi {

// Runs `body`, and lets no exception out.
LimberError* Guard(absl::FunctionRef<absl::Status()> body);

}  // namespace limber::capi
