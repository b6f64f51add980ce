#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/abi.h"
#include "kernels/cpu/routines.h"

// Declares a routine's entry, which the linker puts at the first byte of the image.
#define LIMBER_ENTRY extern "C" __attribute__((section(".entry"))) void Entry

// Cutting work into pieces, and running the pieces on threads.
namespace limber::cpu {

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t b) { return CeilDiv(a, b) * b; }

// Its size is negative if they lie apart.
inline Range Overlap(Range a, Range b) {
  const int64_t begin = std::max(a.begin, b.begin);
  return {begin, std::min(a.end(), b.end()) - begin};
}

// [0, total) in pieces whose sizes differ by at most 1, the larger ones first.
class Split {
 public:
  Split(int64_t total, int64_t pieces)
      : pieces_(pieces),
        size_(pieces == 1 ? total : total / pieces),
        larger_(total - size_ * pieces) {}

  // As few pieces as can be, but at least one.
  static Split AtMost(int64_t total, int64_t size) {
    return {total, total <= size ? 1 : CeilDiv(total, size)};
  }

  int64_t pieces() const { return pieces_; }

  Range operator[](int64_t piece) const {
    return {piece * size_ + std::min(piece, larger_), size_ + (piece < larger_ ? 1 : 0)};
  }

 private:
  int64_t pieces_;
  int64_t size_;
  int64_t larger_;
};

// How many threads are worth using for work that would take one of them about `cycles`. Each must
// earn the hand-over, and the moving of its inputs and results between caches.
inline int64_t ThreadsFor(const abi::Launch* launch, double cycles) {
  constexpr double kCyclesPerThread = 6000;
  const auto available = static_cast<double>(launch->runtime->threads);
  return static_cast<int64_t>(std::clamp(cycles * (1 / kCyclesPerThread), 1.0, available));
}

inline bool ShouldStop(const abi::Launch* launch) {
  return launch->runtime->should_stop(launch->runtime);
}

// Asks whether to stop, for a loop whose steps may be too short to pay for that.
class StopCheck {
 public:
  explicit StopCheck(const abi::Launch* launch) : launch_(launch) {}

  // Given a rough count of the cycles since the last call. Once it says yes, it always does.
  bool After(int64_t cycles) {
    cycles_ += cycles;
    if (cycles_ < kCyclesPerCheck) return false;
    if (ShouldStop(launch_)) return true;
    cycles_ = 0;
    return false;
  }

 private:
  static constexpr int64_t kCyclesPerCheck = 1 << 16;

  const abi::Launch* launch_;
  int64_t cycles_ = 0;
};

// Calls `body(task, scratch)` for each task, where the scratch is a `Scratch&`.
template <typename Scratch, typename Body>
void ParallelFor(const abi::Launch* launch, int64_t tasks, const Body& body) {
  static_assert(sizeof(Scratch) <= abi::kScratchBytes && alignof(Scratch) <= abi::kAlignment);
  const abi::Task run = [](const void* closure, int64_t task, void* scratch) {
    (*static_cast<const Body*>(closure))(task, *static_cast<Scratch*>(scratch));
  };
  launch->runtime->parallel_for(launch->runtime, tasks, run, &body);
}

// Calls `body(unit, scratch)` for each unit of work, on about `threads` threads, until told to
// stop.
template <typename Scratch, typename Body>
void ForEachUnit(const abi::Launch* launch, int64_t threads, int64_t units, const Body& body) {
  if (units == 0) return;
  // Where all threads take part, spare tasks let the others relieve one that is held up. Few units
  // are not grouped, since uneven groups would leave the threads uneven shares.
  int64_t count = threads;
  if (threads > 1 && threads == launch->runtime->threads) {
    count = units >= 32 * threads ? 8 * threads : units;
  }
  const Split tasks(units, std::min(units, count));
  ParallelFor<Scratch>(launch, tasks.pieces(), [&](int64_t task, Scratch& scratch) {
    const Range run = tasks[task];
    for (int64_t unit = run.begin; unit < run.end() && !ShouldStop(launch); ++unit)
      body(unit, scratch);
  });
}

struct NoScratch {};

}  // namespace limber::cpu
