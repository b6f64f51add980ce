#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

#include "compiler/ir/scalar.h"

namespace limber {

// The same choices from the same seed with any standard library, unlike its distributions.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  int64_t Below(int64_t limit) { return static_cast<int64_t>(engine_() % limit); }
  int64_t Between(int64_t low, int64_t high) { return low + Below(high - low + 1); }
  bool OneIn(int64_t count) { return Below(count) == 0; }

  template <typename Item>
  Item OneOf(const std::vector<Item>& items) {
    return items[Below(std::ssize(items))];
  }
  template <typename Item>
  Item OneOf(std::initializer_list<Item> items) {
    return items.begin()[Below(std::ssize(items))];
  }

  // Near 0, and often equal to another.
  Scalar Modest(DType dtype);
  Scalar AnyBits(DType dtype);

 private:
  std::mt19937_64 engine_;
};

// The zeros, limits, ties, infinities and NaN of a type, and those of others that it can hold.
const std::vector<Scalar>& EdgeValues(DType dtype);

}  // namespace limber
