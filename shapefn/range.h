#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace limber {

// The values that an int64 may take. A bound at the end of int64 stands for no bound.
struct Range {
  static constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
  static constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

  int64_t low = kLowest;
  int64_t high = kHighest;

  static constexpr Range NonNegative() { return {0, kHighest}; }

  friend Range operator+(Range a, Range b) {
    return {a.low == kLowest || b.low == kLowest ? kLowest : Clamp(Wide{a.low} + b.low),
            a.high == kHighest || b.high == kHighest ? kHighest : Clamp(Wide{a.high} + b.high)};
  }

  friend Range operator*(Range a, Range b) {
    const auto [low, high] = std::minmax(
        {Times(a.low, b.low), Times(a.low, b.high), Times(a.high, b.low), Times(a.high, b.high)});
    return {low, high};
  }

  friend Range Hull(Range a, Range b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

 private:
  using Wide = __int128;

  static int64_t Clamp(Wide value) {
    return static_cast<int64_t>(std::clamp<Wide>(value, kLowest, kHighest));
  }

  // No bound times -1 is still no bound.
  static int64_t Times(int64_t a, int64_t b) {
    auto widen = [](int64_t bound) { return Wide{bound} + (bound == kHighest ? 1 : 0); };
    return Clamp(widen(a) * widen(b));
  }
};

}  // namespace limber
