#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <random>
#include <vector>

#include "kernels/cpu/routine_test.h"

namespace limber::cpu {
namespace {

class SortTest : public RoutineTest {
 protected:
  void Check(int64_t rows, int64_t length, int64_t count, const std::function<int64_t()>& key) {
    std::vector<int64_t> keys(rows * length);
    std::ranges::generate(keys, key);
    std::vector<float> expected;
    for (int64_t row = 0; row < rows; ++row) {
      std::vector<int> order(length);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::sort(order, {}, [&](int i) { return std::pair(keys[row * length + i], i); });
      expected.insert(expected.end(), order.begin(), order.begin() + count);
    }
    const std::vector<float> got = OnAnyThreads("sort", [&](Routine& routine) {
      const SortArguments arguments = {rows,
                                       length,
                                       count,
                                       Guarded(keys),
                                       Guarded<int64_t>(rows * count),
                                       Guarded<int64_t>(rows * length * 2)};
      routine.Run(&arguments);
      return std::vector<float>(arguments.positions, arguments.positions + rows * count);
    });
    EXPECT_EQ(got, expected) << count << " of " << length;
  }

  void CheckSizes(const std::function<int64_t()>& key) {
    for (const int64_t length : {1, 5, 33, 96, 97, 5003}) {
      for (const int64_t count : {int64_t{1}, length / 9, length / 2, length})
        Check(3, length, count, key);
    }
  }

  std::mt19937_64 random_;
};

TEST_P(SortTest, EmptySizes) {
  Check(0, 5, 2, [] { return 0; });
  Check(2, 0, 0, [] { return 0; });
}

TEST_P(SortTest, KeysOfAnyWidth) {
  CheckSizes([&] { return static_cast<int64_t>(random_()); });
  CheckSizes([&] { return static_cast<int32_t>(random_()); });
  CheckSizes([&] { return static_cast<int64_t>(random_() << 29); });
}

TEST_P(SortTest, TiesKeepTheirOrder) {
  CheckSizes([] { return 7; });
  CheckSizes([&] { return static_cast<int64_t>(random_() % 5) - 2; });
  CheckSizes([&] { return random_() % 2 == 0 ? INT64_MIN : INT64_MAX; });
}

TEST_P(SortTest, FallingKeys) {
  CheckSizes([key = 0]() mutable { return key--; });
}

LIMBER_ROUTINE_TEST_SUITE(SortTest);

}  // namespace
}  // namespace limber::cpu
