#include <algorithm>
#include <cstdint>

#include "kernels/abi.h"
#include "kernels/cpu/routines.h"
#include "kernels/cpu/routines/tasks.h"
#include "kernels/cpu/tiles/vector.h"

namespace limber::cpu {
namespace {

struct Box {
  float low_y;
  float low_x;
  float high_y;
  float high_x;

  float Area() const { return (high_y - low_y) * (high_x - low_x); }
};

// Kept boxes, laid out so that a vector of them is compared at once.
class KeptBoxes {
 public:
  void Clear() { size_ = 0; }
  int64_t size() const { return size_; }
  bool full() const { return size_ == kCapacity; }

  void Add(const Box& box) {
    low_y_[size_] = box.low_y;
    low_x_[size_] = box.low_x;
    high_y_[size_] = box.high_y;
    high_x_[size_] = box.high_x;
    area_[size_++] = box.Area();
  }

  bool Suppress(const Box& box, float threshold) const {
    for (int64_t i = 0; i < size_; i += kLanes) {
      const auto shared = [i](const float* lows, const float* highs, float low, float high) {
        return Max(Min(Load(highs + i), Splat(high)) - Max(Load(lows + i), Splat(low)), Zeros());
      };
      const Vector intersection = shared(low_y_, high_y_, box.low_y, box.high_y) *
                                  shared(low_x_, high_x_, box.low_x, box.high_x);
      // Multiplying the threshold instead of dividing would round differently at a tie.
      Vector overlap = intersection / (Load(area_ + i) + Splat(box.Area()) - intersection);
      if (size_ - i < kLanes) overlap = FirstOr(overlap, size_ - i, threshold);
      if (AnyGreater(overlap, Splat(threshold))) return true;
    }
    return false;
  }

 private:
  // What the first-level cache holds.
  static constexpr int64_t kCapacity = 1280;

  float low_y_[kCapacity];
  float low_x_[kCapacity];
  float high_y_[kCapacity];
  float high_x_[kCapacity];
  float area_[kCapacity];
  int64_t size_;
};

void Solve(const abi::Launch* launch, const SuppressArguments& a, int64_t problem,
           KeptBoxes& recent) {
  const float* const corners = a.corners + problem * 4 * a.boxes;
  const auto box = [&](int64_t i) {
    return Box{corners[i], corners[a.boxes + i], corners[2 * a.boxes + i],
               corners[3 * a.boxes + i]};
  };
  const int64_t candidates = std::clamp<int64_t>(a.candidates[problem], 0, a.boxes);
  const float threshold = *a.threshold;
  // For a box that is still to come, this says that no box before the recent ones suppresses it.
  bool* const kept = a.kept + problem * a.boxes;
  for (int64_t i = 0; i < candidates; ++i) kept[i] = true;
  recent.Clear();
  StopCheck stops(launch);
  int64_t next = 0;
  for (int64_t count = 0; next < candidates && count < a.limit; ++next) {
    if (recent.full()) {
      for (int64_t i = next; i < candidates; ++i) {
        if (stops.After(recent.size())) return;
        kept[i] = kept[i] && !recent.Suppress(box(i), threshold);
      }
      recent.Clear();
    }
    if (stops.After(recent.size())) return;
    kept[next] = kept[next] && !recent.Suppress(box(next), threshold);
    if (kept[next]) {
      recent.Add(box(next));
      ++count;
    }
  }
  for (; next < a.boxes; ++next) kept[next] = false;
}

}  // namespace

LIMBER_ENTRY(const abi::Launch* launch, const SuppressArguments* arguments) {
  const SuppressArguments& a = *arguments;
  if (a.boxes == 0) return;
  const double cycles = static_cast<double>(a.problems * a.boxes) * 20;
  ForEachUnit<KeptBoxes>(
      launch, ThreadsFor(launch, cycles), a.problems,
      [&](int64_t problem, KeptBoxes& recent) { Solve(launch, a, problem, recent); });
}

}  // namespace limber::cpu
