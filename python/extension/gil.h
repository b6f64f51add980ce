#pragma once

#include <unistd.h>

#include "nanobind/nanobind.h"

namespace limber::python {

// Lets other threads run Python for as long as it lives.
class ReleasedGil {
 public:
  ReleasedGil() : thread_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() { Acquire(); }

  // `body` must not throw.
  auto Holding(auto body) {
    Acquire();
    auto result = body();
    thread_ = PyEval_SaveThread();
    return result;
  }

 private:
  void Acquire() {
    try {
      PyEval_RestoreThread(thread_);
    } catch (...) {
      // The interpreter is exiting, and ends its daemon threads by unwinding them. That would abort
      // the process here, so this thread waits for the exit instead.
      while (true) pause();
    }
  }

  PyThreadState* thread_;
};

// For what may wait for another run's memory, since that run needs the GIL to poll.
auto WithoutGil(auto body) {
  const ReleasedGil released;
  return body();
}

}  // namespace limber::python
