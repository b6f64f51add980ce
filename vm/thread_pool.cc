#include "vm/thread_pool.h"

#include <immintrin.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <memory>

#include "vm/float_mode.h"
#include "vm/session.h"
#include "vm/system_limits.h"
#include "vm/watchdog.h"

namespace limber::vm {
namespace {

using Clock = std::chrono::steady_clock;

// A waiting thread spins, then also offers its core to others; a worker at last sleeps.
constexpr auto kYieldAfter = std::chrono::microseconds(30);
constexpr auto kSleepAfter = std::chrono::microseconds(500);

// Processors fetch cache lines in pairs.
constexpr size_t kApart = 128;

constexpr abi::MathTable kMathTable = {
#define LIMBER_MATH_FUNCTION(name, arity) ::name,
    LIMBER_MATH_FUNCTIONS(LIMBER_MATH_FUNCTION)
#undef LIMBER_MATH_FUNCTION
};

// Returns false if `patience` runs out first.
bool SpinUntil(auto condition, Clock::duration patience) {
  auto spin = [&] {
    for (int turn = 0; turn < 64; ++turn) {
      if (condition()) return true;
      _mm_pause();
    }
    return false;
  };
  if (spin()) return true;
  const Clock::time_point start = Clock::now();
  while (!spin()) {
    const Clock::duration waited = Clock::now() - start;
    if (waited > patience) return false;
    if (waited > kYieldAfter) sched_yield();
  }
  return true;
}

// The run of tasks that one thread prefers. Lanes are never freed, and a thread reads the job only
// after it has claimed a task, which the caller then waits for. So a thread may stall anywhere else
// for as long as it likes: nobody waits for it, and whatever it claims later is real work.
class alignas(kApart) Lane {
 public:
  void Post(abi::Task task, const void* closure, int64_t begin, int64_t end, Lane* next) {
    task_ = task;
    closure_ = closure;
    end_ = end;
    next_.store(next, std::memory_order_relaxed);
    unfinished_.store(end - begin, std::memory_order_relaxed);
    unclaimed_.store(end - begin, std::memory_order_release);
  }

  bool HasWork() const { return unclaimed_.load() > 0; }
  bool IsFinished() const { return unfinished_.load(std::memory_order_acquire) == 0; }

  // Runs this lane's tasks, and then steals from the rest of its ring.
  void WorkAround(void* scratch) {
    Lane* lane = this;
    // The count bounds the walk of a latecomer whose ring has been linked anew.
    for (int visited = 0; visited < kMaxThreads && lane != nullptr; ++visited) {
      lane->Work(scratch);
      lane = lane->next_.load(std::memory_order_relaxed);
      if (lane == this) break;
    }
  }

 private:
  void Work(void* scratch) {
    int64_t finished = 0;
    while (HasWork()) {
      const int64_t left = unclaimed_.fetch_sub(1, std::memory_order_acquire);
      if (left <= 0) break;
      task_(closure_, end_ - left, scratch);
      ++finished;
    }
    if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
  }

  std::atomic<int64_t> unclaimed_ = 0;
  std::atomic<int64_t> unfinished_ = 0;
  std::atomic<Lane*> next_ = nullptr;
  abi::Task task_ = nullptr;
  const void* closure_ = nullptr;
  int64_t end_ = 0;
};

}  // namespace

struct Worker {
  // A worker that cannot start does no harm, since the others steal its tasks.
  void Start() {
    scratch = AllocateSystemMemory(abi::kScratchBytes);
    if (!scratch) return;
    // The application's own threads should get its signals, other than those of a crash.
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    for (const int crash : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF}) sigdelset(&blocked, crash);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    pthread_t thread;
    auto serve = [](void* worker) -> void* { static_cast<Worker*>(worker)->Serve(); };
    if (pthread_create(&thread, nullptr, serve, this) == 0) pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  [[noreturn]] void Serve() {
    pthread_setname_np(pthread_self(), "limber");
    const DefaultFloatMode float_mode;
    while (true) {
      if (SpinUntil([&] { return lane.HasWork(); }, kSleepAfter)) {
        lane.WorkAround(scratch.get());
        continue;
      }
      asleep = 1;
      if (!lane.HasWork()) asleep.wait(1);
      asleep = 0;
    }
  }

  void Wake() {
    if (asleep == 0) return;
    asleep = 0;
    asleep.notify_one();
  }

  Lane lane;
  Lane borrowers_lane;  // for the calling thread of a team whose first worker this is
  alignas(kApart) std::atomic<int> asleep = 0;
  SystemMemory scratch;
  alignas(kApart) std::atomic<bool> borrowed = false;
};

// Lives as long as the process, and has no lock. A forked child, which has none of the threads,
// starts a pool of its own.
class WorkerPool {
 public:
  static WorkerPool& Get() {
    static constinit std::atomic<WorkerPool*> current = nullptr;
    WorkerPool* pool = current.load(std::memory_order_acquire);
    if (pool != nullptr) [[likely]]
      return *pool;
    pthread_atfork(nullptr, nullptr, [] { current = nullptr; });
    auto fresh = std::make_unique<WorkerPool>();
    return current.compare_exchange_strong(pool, fresh.get()) ? *fresh.release() : *pool;
  }

  void Join() { teams_.fetch_add(1, std::memory_order_relaxed); }
  void Leave() { teams_.fetch_sub(1, std::memory_order_relaxed); }

  // A caller who asks for more threads than there are cores gets them.
  int Capacity(int threads) const { return std::max(cores_, threads); }

  // How many threads, counting its caller, a team that wants `threads` may have now.
  int Share(int threads) const {
    const int teams = teams_.load(std::memory_order_relaxed);
    return teams == 1 ? threads : std::clamp(Capacity(threads) / teams, 1, threads);
  }

  // Adds idle workers to a team until it has `count`, or there are none.
  void Lend(std::vector<Worker*>& team, size_t count, int capacity) {
    for (int index = 0; index < capacity - 1 && team.size() < count; ++index) {
      Worker& worker = workers_[index];
      if (worker.borrowed.load(std::memory_order_relaxed) ||
          worker.borrowed.exchange(true, std::memory_order_acquire)) {
        continue;
      }
      if (!worker.scratch) worker.Start();
      team.push_back(&worker);
    }
  }

  static void TakeBack(std::vector<Worker*>& team, size_t count) {
    for (; team.size() > count; team.pop_back()) {
      team.back()->borrowed.store(false, std::memory_order_release);
    }
  }

 private:
  const int cores_ = std::min(AvailableCores(), kMaxThreads);
  std::atomic<int> teams_ = 0;
  std::array<Worker, kMaxThreads - 1> workers_;
};

ThreadTeam::ThreadTeam(int thread_count, Watchdog* watchdog)
    : abi::Runtime{
          .threads = thread_count,
          .parallel_for =
              [](const abi::Runtime* runtime, int64_t count, abi::Task task, const void* closure) {
                static_cast<ThreadTeam*>(const_cast<abi::Runtime*>(runtime))
                    ->ParallelFor(count, task, closure);
              },
          .math = &kMathTable,
          .should_stop =
              [](const abi::Runtime* runtime) {
                return static_cast<const ThreadTeam*>(runtime)->ShouldStop();
              },
          .has_separate_adders = __builtin_cpu_is("amdfam1ah"),
      },
      watchdog_(watchdog) {
  workers_.reserve(thread_count - 1);
}

bool ThreadTeam::ShouldStop() const { return watchdog_ != nullptr && watchdog_->ShouldStop(); }

void ThreadTeam::ParallelFor(int64_t count, abi::Task task, const void* closure) {
  if (count > 1 && threads > 1) {
    TakeShareOfWorkers();
    if (!workers_.empty()) return Distribute(count, task, closure);
  }
  for (int64_t index = 0; index < count; ++index) task(closure, index, scratch_.get());
}

void ThreadTeam::Disband() {
  if (pool_ == nullptr) return;
  WorkerPool::TakeBack(workers_, 0);
  pool_->Leave();
  pool_ = nullptr;
}

void ThreadTeam::TakeShareOfWorkers() {
  if (pool_ == nullptr) {
    pool_ = &WorkerPool::Get();
    pool_->Join();
  }
  const auto wanted = static_cast<int>(threads);
  const size_t count = pool_->Share(wanted) - 1;
  WorkerPool::TakeBack(workers_, count);
  pool_->Lend(workers_, count, pool_->Capacity(wanted));
}

[[gnu::noinline]] void ThreadTeam::Distribute(int64_t count, abi::Task task, const void* closure) {
  const int64_t lanes = std::min(count, std::ssize(workers_) + 1);
  auto lane = [&](int64_t index) -> Lane& {
    return index == 0 || index == lanes ? workers_[0]->borrowers_lane : workers_[index - 1]->lane;
  };
  const int64_t each = count / lanes;
  const int64_t longer = count % lanes;
  auto begin = [&](int64_t index) { return index * each + std::min(index, longer); };
  for (int64_t index = 0; index < lanes; ++index) {
    lane(index).Post(task, closure, begin(index), begin(index + 1), &lane(index + 1));
  }
  // Either a worker on its way to sleep sees its tasks, or this thread sees that it sleeps.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for (int64_t index = 1; index < lanes; ++index) workers_[index - 1]->Wake();

  lane(0).WorkAround(scratch_.get());
  for (int64_t index = 0; index < lanes; ++index) {
    // Only this thread may poll the caller, so it does while it waits. The workers see the outcome.
    while (!SpinUntil([&] { return lane(index).IsFinished(); }, kPollInterval / 4)) ShouldStop();
  }
}

}  // namespace limber::vm
