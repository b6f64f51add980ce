#include <algorithm>
#include <cstdint>
#include <limits>

#include "kernels/cpu/routines/online_softmax.h"
#include "kernels/cpu/routines/tasks.h"
#include "kernels/cpu/rows.h"

namespace limber::cpu {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// A float32 sum takes in this many weights, and then joins a float64 one.
constexpr int64_t kWeightsPerSum = 64 * kLanes;

// If a NaN hides a greater score, its own weight spoils the total anyway.
float Greatest(const float* scores, int64_t length) {
  constexpr int kAbreast = 4;
  Vector greatest[kAbreast];
  LIMBER_UNROLL for (Vector& each : greatest) each = Splat(-kInfinity);
  int64_t i = 0;
  for (; i + kAbreast * kLanes <= length; i += kAbreast * kLanes) {
    LIMBER_UNROLL for (int v = 0; v < kAbreast; ++v) {
      greatest[v] = Max(greatest[v], Load(scores + i + v * kLanes));
    }
  }
  Vector all = Max(Max(greatest[0], greatest[1]), Max(greatest[2], greatest[3]));
  for (; i < length; i += kLanes)
    all = Max(all, FirstOr(LoadFirst(scores + i, length - i), length - i, -kInfinity));
  return MaxOfLanes(all);
}

// Returns their sum. Meanwhile the scores that lie `ahead` come from memory.
float Weigh(const float* scores, int64_t count, int64_t ahead, Vector origin, float* weights) {
  Vector total = Zeros();
  int64_t i = 0;
#pragma clang loop unroll_count(2)
  for (; i + kLanes <= count; i += kLanes) {
    const Vector weight = ExpOfNegative(Load(scores + i) - origin);
    Prefetch(scores + i + ahead);
    total = total + weight;
    Store(weight, weights + i);
  }
  if (i < count) {
    const Vector weight = ExpOfNegative(LoadFirst(scores + i, count - i) - origin);
    total = total + FirstOr(weight, count - i, 0);
    StoreFirst(weight, weights + i, count - i);
  }
  return SumOfLanes(total);
}

void Softmax(const float* scores, int64_t length, int64_t ahead, ZeroedRows zeroed,
             float* weights) {
  const float greatest = Greatest(scores, length);
  const Vector origin = Splat(greatest == -kInfinity ? 0 : greatest);
  double total = 0;
  for (int64_t i = 0; i < length; i += kWeightsPerSum)
    total += Weigh(scores + i, std::min(kWeightsPerSum, length - i), ahead, origin, weights + i);
  if (!(total > 0))
    return FillFloats(WeightWithoutTotal(static_cast<float>(total), zeroed), length, weights);
  const Vector share = Splat(static_cast<float>(1 / total));
  for (int64_t i = 0; i < length; i += kLanes)
    StoreFirst(LoadFirst(weights + i, length - i) * share, weights + i, length - i);
}

}  // namespace

LIMBER_ENTRY(const abi::Launch* launch, const SoftmaxArguments* arguments) {
  const SoftmaxArguments& a = *arguments;
  if (a.length == 0) return;
  constexpr int64_t kScoresPerUnit = 4096;
  const Split units = Split::AtMost(a.rows, CeilDiv(kScoresPerUnit, a.length));
  const float* const scores = a.scores.locate(launch, 0);
  ForEachUnit<NoScratch>(launch, ThreadsFor(launch, static_cast<double>(a.rows * (a.length + 32))),
                         units.pieces(), [&](int64_t unit, NoScratch&) {
                           for (int64_t row = units[unit].begin; row < units[unit].end(); ++row) {
                             Softmax(scores + row * a.scores.row_stride, a.length,
                                     a.scores.row_stride, a.zeroed_rows,
                                     a.weights + row * a.length);
                           }
                         });
}

}  // namespace limber::cpu
