#pragma once

#include <atomic>
#include <cstdint>

namespace limber::vm {

// Names a thread. Unlike the system's ids, a token is never given to a later one.
using ThreadToken = uint64_t;
inline constexpr ThreadToken kNoThread = 0;

ThreadToken ThisThread();

// Whether the thread belonged to a parent process, so that what it holds here is held for ever.
bool WasLostInFork(ThreadToken thread);

// Whether it names a thread of this process other than the caller's.
inline bool IsAnotherThread(ThreadToken thread) {
  return thread != kNoThread && thread != ThisThread() && !WasLostInFork(thread);
}

// The right of one thread at a time to use something. Nobody blocks on it, so neither a fork nor a
// signal handler can deadlock.
class Claim {
 public:
  bool TryTake() {
    ThreadToken expected = kNoThread;
    return holder() == kNoThread &&
           holder_.compare_exchange_strong(expected, ThisThread(), std::memory_order_acquire);
  }
  void Release() { holder_.store(kNoThread, std::memory_order_release); }

  ThreadToken holder() const { return holder_.load(std::memory_order_relaxed); }

  bool IsHeldElsewhere() const { return IsAnotherThread(holder()); }

 private:
  std::atomic<ThreadToken> holder_ = kNoThread;
};

}  // namespace limber::vm
