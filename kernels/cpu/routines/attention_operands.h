#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/abi.h"
#include "kernels/cpu/routines.h"
#include "kernels/cpu/routines/tasks.h"

namespace limber::cpu {

// A running sum takes in this many blocks of keys and then joins the earlier ones, so that it does
// not drift.
inline constexpr int64_t kBlocksPerSum = 64;

// Where attention's rows lie. Keys and values are of the type `Stored`.
template <typename Stored>
struct AttentionOperands : AttentionArguments {
  const float* Query(int64_t batch, int64_t row) const {
    return query.locate(launch, batch) + row * query.row_stride;
  }
  float* Out(int64_t batch, int64_t row) const {
    return out.locate(launch, batch) + row * out.row_stride;
  }
  const Stored* Keys(int64_t batch) const {
    return reinterpret_cast<const Stored*>(key.locate(launch, batch));
  }
  const Stored* Values(int64_t batch) const {
    return reinterpret_cast<const Stored*>(value.locate(launch, batch));
  }

  // The keys that may have weight for any of these rows of [batches, queries].
  Range KeysFor(Range rows) const {
    if (first_keys == nullptr) return {0, keys};
    int64_t begin = keys;
    int64_t end = 0;
    for (int64_t row = rows.begin; row < rows.end(); ++row) {
      if (first_keys[row] >= key_ends[row]) return {0, keys};
      begin = std::min(begin, first_keys[row]);
      end = std::max(end, key_ends[row]);
    }
    return {begin, end - begin};
  }

  // Cuts rows of [batches, queries] where one's keys lie apart from the next one's, as they do
  // between the sequences of a packed batch, so that a NaN in one sequence cannot reach another.
  void ForEachSequence(Range rows, auto visit) const {
    int64_t begin = rows.begin;
    for (int64_t row = begin + 1; first_keys != nullptr && row < rows.end(); ++row) {
      if (Overlap(KeysFor({row - 1, 1}), KeysFor({row, 1})).size > 0) continue;
      visit(Range{begin, row - begin});
      begin = row;
    }
    visit(Range{begin, rows.end() - begin});
  }

  const abi::Launch* launch;
};

}  // namespace limber::cpu
