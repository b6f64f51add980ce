#include <algorithm>
#include <cstdint>

#include "kernels/cpu/routines/tasks.h"
#include "kernels/cpu/rows.h"

namespace limber::cpu {
namespace {

// A unit's totals stay in the first-level cache.
constexpr int64_t kUnitColumns = 2048;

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

template <typename Total>
void SumColumns(const RunningSumArguments& a, Walk walk, int64_t columns, StopCheck& stops) {
  if (columns == 1) return SumOneColumn<Total>(a, walk, stops);
  const bool exclusive = a.exclusive != 0;
  Total totals[kUnitColumns];
  std::fill_n(totals, columns, Start<Total>(a));
  for (int64_t i = 0; i < a.along && !stops.After(columns);
       ++i, walk.terms += walk.step, walk.sums += walk.step) {
#pragma clang loop vectorize(assume_safety)
    for (int64_t c = 0; c < columns; ++c) {
      const Total next = totals[c] + walk.terms[c];
      walk.sums[c] = static_cast<float>(exclusive ? totals[c] : next);
      totals[c] = next;
    }
  }
}

}  // namespace

LIMBER_ENTRY(const abi::Launch* launch, const RunningSumArguments* arguments) {
  const RunningSumArguments& a = *arguments;
  if (a.before == 0 || a.along == 0 || a.after == 0) return;
  const int64_t size = a.along * a.after;
  const int64_t threads =
      ThreadsFor(launch, static_cast<double>(a.before * (size + 3 * a.along)) / 2);
  const int64_t lines = CeilDiv(a.after, kPanelWidth);
  const Split strips(
      lines, std::max(CeilDiv(a.after, kUnitColumns), std::min(lines, CeilDiv(threads, a.before))));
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
