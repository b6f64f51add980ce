#include "compiler/ir/index_map.h"

#include <random>

#include "absl/container/flat_hash_map.h"
#include "base/test_seeds.h"
#include "gmock/gmock.h"

namespace limber {
namespace {

using Point = absl::flat_hash_map<Dim, int64_t>;

int64_t ValueAt(Dim dim, const Point& point) {
  return Evaluate(dim, [&](Dim variable) { return point.at(variable); }).value_or(-1);
}

// By plain arithmetic, or -1 if the index is out of range.
int64_t PositionAt(const Index& at, const Shape& shape, const Point& point) {
  int64_t position = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t index = ValueAt(at[axis].size().value_or(-1), point);
    if (index < 0 || index >= ValueAt(shape[axis], point)) return -1;
    position = position * ValueAt(shape[axis], point) + index;
  }
  return position;
}

// A shape with the product of `factors` elements.
Shape RandomGrouping(Shape factors, std::mt19937_64& random) {
  if (random() % 3 == 0) std::swap(factors[random() % factors.size()], factors.back());
  Shape shape;
  for (Dim factor : factors) {
    if (random() % 5 == 0) shape.push_back(1);
    if (shape.empty() || random() % 2 == 0) shape.push_back(1);
    shape.back() *= factor;
  }
  return shape;
}

TEST(ReshapeIndex, KeepsThePositionThroughAnyChainOfReshapes) {
  for (uint64_t seed : TestSeeds(500)) {
    std::mt19937_64 random(seed);
    const Dim n = Dim::Symbol("n");
    const Dim m = Dim::Symbol("m");
    const Shape choices = {n, m, n + 1, n + m, 2, 3, 4, 6};
    Shape factors(1 + random() % 4);
    for (Dim& factor : factors) factor = choices[random() % choices.size()];

    const Shape first = RandomGrouping(factors, random);
    Shape last = first;
    Index at = LoopIndex(first);
    for (int step = 0; step < 3; ++step) {
      const Shape next = RandomGrouping(factors, random);
      at = ReshapeIndex(at, std::exchange(last, next), next);
    }
    const Dim flat = Flatten(at, last).size().value_or(-1);
    for (int trial = 0; trial < 20; ++trial) {
      Point point = {{n, 1 + random() % 4}, {m, 1 + random() % 4}};
      for (Dim index : LoopVariables(first)) {
        if (index != 0)
          point[index] = static_cast<int64_t>(random() % ValueAt(index.extent(), point));
      }
      const int64_t position = PositionAt(LoopIndex(first), first, point);
      ASSERT_EQ(PositionAt(at, last, point), position) << "seed " << seed;
      ASSERT_EQ(ValueAt(flat, point), position) << "seed " << seed;
    }
  }
}

class IndexMapTest : public testing::Test {
 protected:
  const Dim b = Dim::Symbol("b");
  const Dim s = Dim::Symbol("s");
  const Dim d = Dim::Symbol("d");
};

TEST_F(IndexMapTest, AReshapeAndItsInverseCancel) {
  const std::pair<Shape, Shape> pairs[] = {
      {{b, s, 384}, {b, s, 12, 32}},
      {{b, s, 384}, {b * s, 384}},
      {{b, s, d}, {b * s * d}},
      {{b, 1, s + 1}, {b * (s + 1), 1}},
  };
  for (const auto& [one, other] : pairs) {
    for (const auto& [from, to] : {std::pair(one, other), std::pair(other, one)}) {
      const Index there = ReshapeIndex(LoopIndex(from), from, to);
      EXPECT_EQ(ReshapeIndex(there, to, from), LoopIndex(from)) << absl::StrCat(from, " ", to);
      EXPECT_TRUE(ReadsInOrder(Value(Type{DType::kInt8, to})[there], from))
          << absl::StrCat(from, " ", to);
    }
  }
}

TEST_F(IndexMapTest, ATransposeDoesNotReadInOrder) {
  const Index at = LoopIndex({s, s});
  EXPECT_FALSE(ReadsInOrder(Value(Type{DType::kInt8, {s, s}})[{at[1], at[0]}], {s, s}));
}

TEST_F(IndexMapTest, BroadcastingMayBeDecidedByTheRun) {
  const Shape from = {b, BroadcastSize(s, d)};
  const Index at = LoopIndex(from);
  EXPECT_EQ(BroadcastIndex(at, from, {b, 1}), (Index{at[0], Dim(0)}));
  const Dim index = BroadcastIndex(at, from, {s})[0].size().value_or(-1);
  const Dim column = LoopVariables(from)[1];
  EXPECT_EQ(ValueAt(index, {{s, 5}, {d, 1}, {column, 3}}), 3);
  EXPECT_EQ(ValueAt(index, {{s, 1}, {d, 5}, {column, 3}}), 0);
}

}  // namespace
}  // namespace limber
