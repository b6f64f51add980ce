#include <algorithm>
#include <cstdint>

#include "kernels/cpu/routines/tasks.h"
#include "kernels/cpu/rows.h"

namespace limber::cpu {
namespace {

// A unit's totals stay in the first-level cache.
constexpr int64_t kUnitColumns = 2048;

// Threads with narrower parts of a row lose more by prefetching each other's lines than they gain.
constexpr int64_t kLeastSharedColumns = 1024;

// `step` leads from one term to the next.
struct Walk {
  const float* terms;
  float* sums;
  int64_t step;
};

// Adding a term to -0 gives that term, whatever its sign.
template <typename Total>
Total Start(const RunningSumArguments& a) {
  return a.exclusive != 0 ? Total{0} : -Total{0};
}

template <typename Total>
void SumOneColumn(const RunningSumArguments& a, Walk walk, StopCheck& stops) {
  constexpr int64_t kTermsPerCheck = 1 << 14;
  const bool exclusive = a.exclusive != 0;
  Total total = Start<Total>(a);
  for (int64_t left = a.along; left > 0; left -= kTermsPerCheck) {
    const int64_t count = std::min(left, kTermsPerCheck);
    for (int64_t i = 0; i < count; ++i, walk.terms += walk.step, walk.sums += walk.step) {
      const Total next = total + *walk.terms;
      *walk.sums = static_cast<float>(exclusive ? total : next);
      total = next;
    }
    if (stops.After(4 * count)) return;
  }
}

// Moves `walk` on by kRows.
template <int kRows, typename Total>
void AddRows(Walk& walk, int64_t columns, bool exclusive, Total* totals) {
#pragma clang loop vectorize(assume_safety)
  for (int64_t c = 0; c < columns; ++c) {
    Total total = totals[c];
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const Total next = total + walk.terms[r * walk.step + c];
      walk.sums[r * walk.step + c] = static_cast<float>(exclusive ? total : next);
      total = next;
    }
    totals[c] = total;
  }
  walk.terms += kRows * walk.step;
  walk.sums += kRows * walk.step;
}

template <typename Total>
void SumColumns(const RunningSumArguments& a, Walk walk, int64_t columns, StopCheck& stops) {
  if (columns == 1) return SumOneColumn<Total>(a, walk, stops);
  // A thread's part of one row is too short a stream to keep the memory busy.
  constexpr int kRowsAbreast = 4;
  Total totals[kUnitColumns];
  std::fill_n(totals, columns, Start<Total>(a));
  int64_t left = a.along;
  for (; left >= kRowsAbreast; left -= kRowsAbreast) {
    if (stops.After(kRowsAbreast * columns)) return;
    AddRows<kRowsAbreast>(walk, columns, a.exclusive != 0, totals);
  }
  for (; left > 0; --left) AddRows<1>(walk, columns, a.exclusive != 0, totals);
}

}  // namespace

LIMBER_ENTRY(const abi::Launch* launch, const RunningSumArguments* arguments) {
  const RunningSumArguments& a = *arguments;
  if (a.before == 0 || a.along == 0 || a.after == 0) return;
  const int64_t size = a.along * a.after;
  const int64_t threads =
      ThreadsFor(launch, static_cast<double>(a.before * (size + 3 * a.along)) / 2);
  const int64_t lines = CeilDiv(a.after, kPanelWidth);
  const Split strips(lines,
                     std::max(CeilDiv(a.after, kUnitColumns),
                              std::min(a.after / kLeastSharedColumns, CeilDiv(threads, a.before))));
  const Split groups = Split::AtMost(a.before, CeilDiv(kUnitColumns, size));
  const float* const terms = a.terms.locate(launch, 0);
  const int64_t first = a.reverse != 0 ? size - a.after : 0;
  ForEachUnit<NoScratch>(
      launch, threads, groups.pieces() * strips.pieces(), [&](int64_t unit, NoScratch&) {
        const Range strip = strips[unit % strips.pieces()];
        const Range columns =
            Overlap({strip.begin * kPanelWidth, strip.size * kPanelWidth}, {0, a.after});
        const Range group = groups[unit / strips.pieces()];
        StopCheck stops(launch);
        for (int64_t row = group.begin; row < group.end(); ++row) {
          const Walk walk = {terms + row * a.terms.row_stride + first + columns.begin,
                             a.sums + row * size + first + columns.begin,
                             a.reverse != 0 ? -a.after : a.after};
          if (a.in_float64 != 0) {
            SumColumns<double>(a, walk, columns.size, stops);
          } else {
            SumColumns<float>(a, walk, columns.size, stops);
          }
        }
      });
}

}  // namespace limber::cpu
