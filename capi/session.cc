#include "absl/strings/str_cat.h"
#include "capi/handles.h"

using limber::Session;
using limber::capi::Guard;

LimberError* limber_session_create(const LimberProgram* program, int32_t threads,
                                   int64_t memory_limit, LimberSession** session) {
  *session = nullptr;
  return Guard([&] {
    if (threads < 0 || memory_limit < 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("expected threads and a memory limit of 0 or more, got ", threads, " and ",
                       memory_limit));
    }
    *session = new LimberSession{
        std::make_shared<Session>(program->program, limber::SessionOptions{threads, memory_limit})};
    return absl::OkStatus();
  });
}

void limber_session_free(LimberSession* session) { delete session; }

int64_t limber_session_state_length(LimberSession* session) {
  return session->session->StateLength();
}

LimberError* limber_session_reset_state(LimberSession* session) {
  return Guard([&] { return session->session->ResetState(); });
}

LimberError* limber_session_truncate_state(LimberSession* session, int64_t length) {
  return Guard([&] { return session->session->TruncateState(length); });
}

LimberError* limber_session_reorder_state(LimberSession* session, const int64_t* batches,
                                          size_t count) {
  return Guard([&] { return session->session->ReorderState({batches, count}); });
}
