#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "kernels/abi.h"
#include "kernels/cpu/routines.h"
#include "kernels/cpu/routines/tasks.h"
#include "kernels/cpu/tiles/vector.h"

namespace limber::cpu {
namespace {

constexpr hn::ScalableTag<int64_t> kKeys;
constexpr int64_t kKeyLanes = hn::MaxLanes(kKeys);

// Up to this many keys, comparing all pairs without a branch beats the passes of a radix sort.
constexpr int64_t kMostRanked = 96;

// Sorts lists of positions in one row by their keys. Ties keep their order in the list.
class RowSorter {
 public:
  // `workspace` has 2 * length elements.
  RowSorter(const int64_t* keys, int64_t length, int64_t* workspace, StopCheck& stops)
      : keys_(keys), length_(length), list_(workspace), spare_(workspace + length), stops_(stops) {}

  // Collects the keys that beat the count-th least so far. Whenever the list is full it is sorted
  // and cut, which tightens that bound, so in random order most keys cost one comparison.
  void FindLeast(int64_t count, int64_t* positions) {
    const int64_t capacity = std::min(3 * count + 2 * kKeyLanes, length_);
    for (int64_t i = 0; i < capacity; ++i) list_[i] = i;
    if (!Sort(capacity)) return;
    for (int64_t next = capacity; next < length_;) {
      const int64_t bound = keys_[list_[count - 1]];
      int64_t size = count;
      while (next < length_ && size + kKeyLanes <= capacity) {
        while (next + kKeyLanes <= length_ &&
               hn::AllFalse(kKeys, hn::Lt(hn::LoadU(kKeys, keys_ + next), hn::Set(kKeys, bound)))) {
          next += kKeyLanes;
        }
        for (const int64_t end = std::min(next + kKeyLanes, length_); next < end; ++next) {
          list_[size] = next;
          size += keys_[next] < bound ? 1 : 0;
        }
      }
      if (size > count && !Sort(size)) return;
    }
    for (int64_t i = 0; i < count; ++i) positions[i] = list_[i];
  }

 private:
  // Returns false if the run must stop, and the list then holds no positions.
  bool Sort(int64_t size) {
    size <= kMostRanked ? SortByRank(size) : SortByDigits(size);
    return !stops_.After(size);
  }

  // An entry's place is the number of entries that belong before it.
  void SortByRank(int64_t size) {
    int64_t keys[kMostRanked + kKeyLanes];
    int64_t ranks[kMostRanked + kKeyLanes];
    for (int64_t i = 0; i < size; ++i) keys[i] = keys_[list_[i]];
    hn::StoreU(hn::Zero(kKeys), kKeys, keys + size);
    for (int64_t first = 0; first < size; first += kKeyLanes) {
      const auto own = hn::LoadU(kKeys, keys + first);
      const auto index = hn::Iota(kKeys, first);
      const auto minus_one_if = [](auto mask) { return hn::VecFromMask(kKeys, mask); };
      auto rank = hn::Set(kKeys, first);
      int64_t i = 0;
      for (; i < first; ++i)
        rank = hn::Add(rank, minus_one_if(hn::Gt(hn::Set(kKeys, keys[i]), own)));
      for (; i < std::min(first + kKeyLanes, size); ++i) {
        const auto other = hn::Set(kKeys, keys[i]);
        const auto earlier_tie = hn::And(hn::Eq(other, own), hn::Lt(hn::Set(kKeys, i), index));
        rank = hn::Sub(rank, minus_one_if(hn::Or(hn::Lt(other, own), earlier_tie)));
      }
      for (; i < size; ++i)
        rank = hn::Sub(rank, minus_one_if(hn::Lt(hn::Set(kKeys, keys[i]), own)));
      hn::StoreU(rank, kKeys, ranks + first);
    }
    for (int64_t i = 0; i < size; ++i) spare_[ranks[i]] = list_[i];
    std::swap(list_, spare_);
  }

  // A radix sort from the low end, over only the bits in which the keys differ. Each entry carries
  // as many of those as fit above its position: all of them, if the keys came from 32 bits.
  void SortByDigits(int64_t size) {
    const int64_t first = keys_[list_[0]];
    int64_t least = first;
    int64_t greatest = first;
    uint64_t differing = 0;
    for (int64_t i = 0; i < size; ++i) {
      const int64_t key = keys_[list_[i]];
      least = std::min(least, key);
      greatest = std::max(greatest, key);
      differing |= key ^ first;
    }
    const auto above_least = [least](uint64_t key) { return key - least; };
    const int end = std::bit_width(above_least(greatest));
    const int position_bits = std::bit_width(static_cast<uint64_t>(length_));
    const uint64_t position_mask = (uint64_t{1} << position_bits) - 1;
    for (int bit = std::countr_zero(differing); bit < end; bit += 64 - position_bits) {
      for (int64_t i = 0; i < size; ++i) {
        list_[i] |= static_cast<int64_t>(above_least(keys_[list_[i]]) >> bit << position_bits);
      }
      const Split digits =
          Split::AtMost(std::min(end - bit, 64 - position_bits), size < 2048 ? 8 : kMostDigitBits);
      for (int64_t d = 0; d < digits.pieces(); ++d) {
        if (stops_.After(size)) return;
        SortByDigit(size, position_bits + digits[d].begin, digits[d].size,
                    d + 1 == digits.pieces() ? position_mask : ~uint64_t{0});
      }
    }
  }

  // Leaves only the `kept` bits of each entry.
  void SortByDigit(int64_t size, int64_t shift, int64_t bits, uint64_t kept) {
    int64_t starts[1 << kMostDigitBits];
    const int64_t buckets = int64_t{1} << bits;
    const auto digit = [=](uint64_t entry) { return (entry >> shift) & (buckets - 1); };
    const int64_t* const from = list_;
    int64_t* const to = spare_;
    for (int64_t b = 0; b < buckets; b += kKeyLanes) hn::StoreU(hn::Zero(kKeys), kKeys, starts + b);
    for (int64_t i = 0; i < size; ++i) ++starts[digit(from[i])];
    for (int64_t b = 0, total = 0; b < buckets; ++b) total += std::exchange(starts[b], total);
    for (int64_t i = 0; i < size; ++i) {
      to[starts[digit(from[i])]++] = static_cast<int64_t>(from[i] & kept);
    }
    std::swap(list_, spare_);
  }

  static constexpr int kMostDigitBits = 11;

  const int64_t* keys_;
  int64_t length_;
  int64_t* list_;
  int64_t* spare_;
  StopCheck& stops_;
};

}  // namespace

LIMBER_ENTRY(const abi::Launch* launch, const SortArguments* arguments) {
  const SortArguments& a = *arguments;
  if (a.rows == 0 || a.count == 0) return;
  const double cycles = static_cast<double>(a.rows) * static_cast<double>(a.length + 30 * a.count);
  const Split tasks(a.rows, std::min(a.rows, ThreadsFor(launch, cycles)));
  ParallelFor<NoScratch>(launch, tasks.pieces(), [&](int64_t task, NoScratch&) {
    const Range rows = tasks[task];
    // One row's workspace serves them all, and stays in the cache.
    int64_t* const workspace = a.workspace + rows.begin * a.length * 2;
    StopCheck stops(launch);
    for (int64_t row = rows.begin; row < rows.end() && !stops.After(a.length); ++row) {
      RowSorter(a.keys + row * a.length, a.length, workspace, stops)
          .FindLeast(a.count, a.positions + row * a.count);
    }
  });
}

}  // namespace limber::cpu
