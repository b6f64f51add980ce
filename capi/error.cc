#include <new>

#include "capi/handles.h"

namespace limber::capi {
namespace {

// It needs no memory of its own.
LimberError* OutOfMemory() {
  static LimberError error = {LIMBER_ERROR_OUT_OF_MEMORY, "out of memory"};
  return &error;
}

LimberErrorCode CodeOf(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kInvalidArgument: return LIMBER_ERROR_INVALID_ARGUMENT;
    case absl::StatusCode::kResourceExhausted: return LIMBER_ERROR_OUT_OF_MEMORY;
    case absl::StatusCode::kDeadlineExceeded: return LIMBER_ERROR_DEADLINE;
    case absl::StatusCode::kCancelled: return LIMBER_ERROR_CANCELLED;
    default: return LIMBER_ERROR_OTHER;
  }
}

}  // namespace

LimberError* Guard(absl::FunctionRef<absl::Status()> body) try {
  const absl::Status status = body();
  return status.ok() ? nullptr : new LimberError{CodeOf(status), std::string(status.message())};
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

}  // namespace limber::capi

LimberErrorCode limber_error_code(const LimberError* error) { return error->code; }

const char* limber_error_message(const LimberError* error) { return error->message.c_str(); }

void limber_error_free(LimberError* error) {
  if (error != limber::capi::OutOfMemory()) delete error;
}
