#include "vm/claim.h"

#include <pthread.h>

namespace limber::vm {
namespace {

constinit std::atomic<ThreadToken> next_token = kNoThread + 1;
constinit thread_local ThreadToken own_token = kNoThread;

// Written only in a new child, which has one thread.
constinit ThreadToken first_token_since_fork = kNoThread;
constinit ThreadToken forking_thread = kNoThread;

[[gnu::constructor]] void WatchForForks() {
  pthread_atfork(nullptr, nullptr, [] {
    forking_thread = own_token;
    first_token_since_fork = next_token;
  });
}

}  // namespace

ThreadToken ThisThread() {
  if (own_token == kNoThread) [[unlikely]]
    own_token = next_token++;
  return own_token;
}

bool WasLostInFork(ThreadToken thread) {
  return thread != kNoThread && thread < first_token_since_fork && thread != forking_thread;
}

}  // namespace limber::vm
