#pragma once

#include <cstdint>
#include <vector>

#include "kernels/abi.h"
#include "vm/system_memory.h"

namespace limber::vm {

class Watchdog;
class WorkerPool;
struct Worker;

// The abi::Runtime of one calling thread. From its first parallel call until Disband it borrows
// workers from the process's one pool, as many as its share of the cores allows.
class ThreadTeam : public abi::Runtime {
 public:
  // Without a watchdog, kernels are never told to stop.
  explicit ThreadTeam(int thread_count, Watchdog* watchdog = nullptr);
  ThreadTeam(const ThreadTeam&) = delete;
  ThreadTeam& operator=(const ThreadTeam&) = delete;
  ~ThreadTeam() { Disband(); }

  // Must have succeeded before any task runs. It fails only for want of memory.
  bool ReserveScratch() {
    if (!scratch_) [[unlikely]]
      scratch_ = AllocateSystemMemory(abi::kScratchBytes);
    return scratch_ != nullptr;
  }

  void ReleaseScratch() { scratch_.reset(); }

  void ParallelFor(int64_t count, abi::Task task, const void* closure);

  void Disband();

  size_t worker_count() const { return workers_.size(); }

 private:
  bool ShouldStop() const;
  void TakeShareOfWorkers();
  void Distribute(int64_t count, abi::Task task, const void* closure);

  Watchdog* watchdog_;
  SystemMemory scratch_;
  WorkerPool* pool_ = nullptr;  // null while disbanded
  std::vector<Worker*> workers_;
};

}  // namespace limber::vm
