#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "kernels/cpu/routine_test.h"

namespace limber::cpu {
namespace {

float Overlap(const float* corners, int64_t boxes, int64_t i, int64_t j) {
  float intersection = 1;
  float area_i = 1;
  float area_j = 1;
  for (const float* low : {corners, corners + boxes}) {
    const float* high = low + 2 * boxes;
    intersection *= std::max(std::min(high[i], high[j]) - std::max(low[i], low[j]), 0.0f);
    area_i *= high[i] - low[i];
    area_j *= high[j] - low[j];
  }
  return intersection / (area_i + area_j - intersection);
}

class SuppressTest : public RoutineTest {
 protected:
  // Whole coordinates make empty boxes, and overlaps that equal the threshold.
  void Check(const std::vector<int64_t>& candidates, int64_t boxes, int64_t limit, float threshold,
             float field) {
    const int64_t problems = std::ssize(candidates);
    std::vector<float> corners = RandomFloats(problems * 4 * boxes);
    std::vector<float> expected(problems * boxes);
    for (int64_t p = 0; p < problems; ++p) {
      float* own = corners.data() + p * 4 * boxes;
      for (int64_t i = 0; i < 2 * boxes; ++i) {
        own[i] = std::round(own[i] * field);
        own[2 * boxes + i] = own[i] + std::round(4 + 4 * own[2 * boxes + i]);
      }
      if (boxes > 3) own[3] = NAN;
      std::vector<int64_t> kept;
      for (int64_t i = 0; i < candidates[p] && std::ssize(kept) < limit; ++i) {
        if (std::ranges::any_of(kept,
                                [&](int64_t j) { return Overlap(own, boxes, i, j) > threshold; }))
          continue;
        kept.push_back(i);
        expected[p * boxes + i] = 1;
      }
    }
    const std::vector<float> got = OnAnyThreads("suppress", [&](Routine& routine) {
      const SuppressArguments arguments = {problems,
                                           boxes,
                                           limit,
                                           Guarded(corners),
                                           Guarded(candidates),
                                           Guarded(std::vector{threshold}),
                                           Guarded<bool>(problems * boxes)};
      routine.Run(&arguments);
      const auto* bytes = reinterpret_cast<const uint8_t*>(arguments.kept);
      return std::vector<float>(bytes, bytes + problems * boxes);
    });
    EXPECT_EQ(got, expected) << boxes << " boxes, at most " << limit << ", over " << threshold;
  }
};

TEST_P(SuppressTest, EmptySizes) {
  Check({}, 5, 5, 0.5, 5);
  Check({0, 0}, 0, 5, 0.5, 5);
}

TEST_P(SuppressTest, LimitsAndThresholds) {
  for (const int64_t limit : {int64_t{0}, int64_t{19}, INT64_MAX}) {
    for (const float threshold : {-1.0f, 0.0f, 0.5f, 1.0f})
      Check({301, 0, 1, 77}, 301, limit, threshold, 6);
  }
}

TEST_P(SuppressTest, ThousandsOfKeptBoxes) { Check({5000}, 5001, INT64_MAX, 0.2, 80); }

LIMBER_ROUTINE_TEST_SUITE(SuppressTest);

}  // namespace
}  // namespace limber::cpu
