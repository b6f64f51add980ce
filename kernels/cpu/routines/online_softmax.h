#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

#include "kernels/cpu/routines.h"
#include "kernels/cpu/routines/exponential.h"
#include "kernels/cpu/routines/tasks.h"
#include "kernels/cpu/tiles/vector.h"

namespace limber::cpu {

// What fills a row whose weights add up to 0 or NaN.
inline float WeightWithoutTotal(float total, ZeroedRows zeroed) {
  const bool is_zero = zeroed == ZeroedRows::kAll || (zeroed == ZeroedRows::kMasked && total == 0);
  return is_zero ? 0 : std::numeric_limits<float>::quiet_NaN();
}

// One query's softmax over scores that come a block at a time. Weights are relative to the greatest
// score so far, so the weighted sum of the values shrinks whenever that grows. They are also
// halved until they add up to at most 1, so that this sum only overflows if the result does.
class OnlineSoftmax {
 public:
  // For a row of `keys` scores in all.
  void Reset(int64_t keys) {
    halvings_ = static_cast<float>(std::bit_width(static_cast<uint64_t>(keys)));
    total_ = Zeros();
    greatest_ = -kInfinity;
  }

  // Takes in the greatest of a block's `count` scores, which it pads to whole vectors. `sum` is the
  // weighted sum so far, of `depth` elements.
  LIMBER_INLINE void Observe(float* scores, int64_t count, float* sum, int64_t depth) {
    const int64_t last = (count - 1) / kLanes * kLanes;
    Vector greatest = FirstOr(Load(scores + last), count - last, -kInfinity);
    Store(greatest, scores + last);
    for (int64_t i = 0; i < last; i += kLanes) greatest = Max(greatest, Load(scores + i));
    // If a NaN hides a greater score, its own weight spoils the total anyway.
    const float before = greatest_;
    greatest_ = std::max(before, MaxOfLanes(greatest));
    if (depth == 0 || greatest_ == before) return;
    const Vector shrink = ExpOfNegative(Splat(before - greatest_));
    total_ = total_ * shrink;
    for (int64_t i = 0; i < depth; i += kLanes) {
      StoreFirst(LoadFirst(sum + i, depth - i) * shrink, sum + i, depth - i);
    }
  }

  // How many of the observed scores come before a tail whose weights are all 0, or `at_least`.
  LIMBER_INLINE int64_t CountWeighty(const float* scores, int64_t count, int64_t at_least) const {
    int64_t end = RoundUp(count, kLanes);
    while (end > at_least &&
           AllLess(Load(scores + end - kLanes) - Origin(), Splat(ExpFloor(halvings_)))) {
      end -= kLanes;
    }
    return std::max(std::min(end, count), at_least);
  }

  // Replaces observed scores by their weights.
  LIMBER_INLINE void Weigh(float* scores, int64_t count) {
    const Vector origin = Origin();
    const float halvings = halvings_;
    Vector total = Zeros();
    for (int64_t i = 0; i < count; i += kLanes) {
      const Vector weights = ExpOfNegative(Load(scores + i) - origin, halvings);
      total = total + weights;
      Store(weights, scores + i);
    }
    total_ = total_ + total;
  }

  // Takes in the same query's softmax over other keys.
  void Absorb(const OnlineSoftmax& other, const float* other_sum, float* sum, int64_t depth) {
    const float before = greatest_;
    greatest_ = std::max(before, other.greatest_);
    const Vector ours = ExpOfNegative(Splat(before) - Origin());
    const Vector theirs = ExpOfNegative(Splat(other.greatest_) - Origin());
    total_ = total_ * ours + other.total_ * theirs;
    for (int64_t i = 0; i < depth; i += kLanes) {
      const Vector both =
          LoadFirst(sum + i, depth - i) * ours + LoadFirst(other_sum + i, depth - i) * theirs;
      StoreFirst(both, sum + i, depth - i);
    }
  }

  LIMBER_INLINE void Finish(const float* sum, int64_t depth, ZeroedRows zeroed, float* out) const {
    const float total = SumOfLanes(total_);
    if (!(total > 0)) return FillFloats(WeightWithoutTotal(total, zeroed), depth, out);
    const Vector scale = Splat(1 / total);
    for (int64_t i = 0; i < depth; i += kLanes) {
      StoreFirst(LoadFirst(sum + i, depth - i) * scale, out + i, depth - i);
    }
  }

 private:
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  // While every score is minus infinity, the weights must be 0 and not NaN.
  LIMBER_INLINE Vector Origin() const { return Splat(greatest_ == -kInfinity ? 0 : greatest_); }

  Vector total_;
  float greatest_;
  float halvings_;
};

}  // namespace limber::cpu
