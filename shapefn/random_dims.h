#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "shapefn/dim.h"

namespace limber {

// Random formulas, each with its values at a few random points by plain integer arithmetic.
class RandomDims {
 public:
  static constexpr int kPoints = 24;

  struct Formula {
    Dim dim;
    std::string text;  // as it was built, before any simplification
    // Nothing where it has no meaning: it overflows, divides by 0, or is inside an empty loop.
    std::vector<std::optional<int64_t>> values;
  };

  explicit RandomDims(uint64_t seed);

  Formula Next(int depth);
  // Built from loop variables as index maps are, by sums, strides, quotients and remainders.
  Formula NextPosition(int depth);
  const std::vector<Formula>& indices() const { return indices_; }

  int64_t ValueOf(Dim variable, int point) const { return variables_.at(variable)[point]; }
  std::optional<int64_t> ValueAt(Dim dim, int point) const;
  std::string DescribePoint(int point) const;

 private:
  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  template <typename Item>
  Item OneOf(const std::vector<Item>& items) {
    return items[Below(std::ssize(items))];
  }

  void AddSymbol(const std::string& name, Range range, const std::vector<int64_t>& values);
  void AddIndex(const Formula& extent);
  Formula Leaf();
  Formula Extent();

  std::mt19937_64 random_;
  std::vector<Formula> sizes_;  // symbols that are small and not negative
  std::vector<Formula> symbols_;
  std::vector<Formula> indices_;
  absl::flat_hash_map<Dim, std::vector<int64_t>> variables_;
};

}  // namespace limber
