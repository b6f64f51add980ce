#pragma once

#include <cstdint>

#include "kernels/cpu/routines/tasks.h"
#include "kernels/cpu/tiles/tile.h"

namespace limber::cpu {

// Shares the prefetching of the `next` panels, if any, among the tiles that multiply by `right`.
template <typename Right>
class Prefetcher {
 public:
  Prefetcher(const RightPanels<Right>& right, int64_t depth, const Right* next, int64_t tiles)
      : idle_{right.first, 0, 0}, upcoming_(idle_), depth_(depth) {
    constexpr int64_t kNearSteps = 768 / kStepBytes<Right>;
    const auto stride = static_cast<int64_t>(right.stride * sizeof(Right));
    if (tiles == 1 && depth >= 8 * kNearSteps) {
      // A lone tile waits for memory anyway, which is fastest with the fewest streams.
      upcoming_ = {right.first + kNearSteps * kPanelWidth, stride, kStepBytes<Right>};
    } else if (next != nullptr) {
      upcoming_ = {next, stride, CeilDiv(kStepBytes<Right>, tiles)};
    }
  }

  Upcoming ForTile(int64_t tile) const {
    // The step was rounded up, so the last tiles may have nothing left.
    const int64_t done = tile * upcoming_.step;
    if (done >= kStepBytes<Right>) return idle_;
    return {static_cast<const char*>(upcoming_.first) + done * depth_, upcoming_.stride,
            upcoming_.step};
  }

 private:
  Upcoming idle_;
  Upcoming upcoming_;
  int64_t depth_;
};

}  // namespace limber::cpu
