#include "capi/handles.h"

using limber::capi::Guard;

LimberError* limber_state_create(LimberSession* session, LimberState** state) {
  *state = nullptr;
  return Guard([&] {
    *state = new LimberState{std::make_shared<limber::State>(session->session->NewState())};
    return absl::OkStatus();
  });
}

void limber_state_free(LimberState* state) { delete state; }

int64_t limber_state_length(const LimberState* state) { return state->state->length(); }

LimberError* limber_state_reset(LimberState* state) {
  return Guard([&] { return state->state->Reset(); });
}

LimberError* limber_state_truncate(LimberState* state, int64_t length) {
  return Guard([&] { return state->state->Truncate(length); });
}

LimberError* limber_state_reorder(LimberState* state, const int64_t* batches, size_t count) {
  return Guard([&] { return state->state->Reorder({batches, count}); });
}
