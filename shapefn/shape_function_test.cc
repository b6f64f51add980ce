#include "shapefn/shape_function.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "gtest/gtest.h"

namespace limber {
namespace {

using enum ShapeOpcode;

constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

int64_t Clamped(__int128 exact) {
  return static_cast<int64_t>(std::clamp<__int128>(exact, kLowest, kHighest));
}

std::optional<int64_t> IfItFits(__int128 exact) {
  return Clamped(exact) == exact ? std::optional(Clamped(exact)) : std::nullopt;
}

TEST(ShapeOperation, AgreesWithWideArithmetic) {
  const int64_t samples[] = {kLowest, kLowest + 1, -7, -2, -1, 0, 1, 2, 7, 1LL << 32, kHighest};
  for (const int64_t a : samples) {
    for (const int64_t b : samples) {
      SCOPED_TRACE(testing::Message() << a << ", " << b);
      const __int128 wide = a;
      const __int128 remainder = b == 0 ? wide : (wide % b + b) % b;
      EXPECT_EQ(Evaluate(kAdd, a, b), IfItFits(wide + b));
      EXPECT_EQ(Evaluate(kSubtract, a, b), IfItFits(wide - b));
      EXPECT_EQ(Evaluate(kMultiply, a, b), IfItFits(wide * b));
      EXPECT_EQ(Evaluate(kFloorDivide, a, b), IfItFits(b == 0 ? 0 : (wide - remainder) / b));
      EXPECT_EQ(Evaluate(kModulo, a, b), IfItFits(remainder));
      EXPECT_EQ(Evaluate(kAddSaturating, a, b), Clamped(wide + b));
      EXPECT_EQ(Evaluate(kMultiplySaturating, a, b), Clamped(wide * b));
      EXPECT_EQ(Evaluate(kMinimum, a, b), std::min(a, b));
      EXPECT_EQ(Evaluate(kMaximum, a, b), std::max(a, b));
      EXPECT_EQ(Evaluate(kLess, a, b), a < b ? 1 : 0);
      EXPECT_EQ(Evaluate(kEqual, a, b), a == b ? 1 : 0);
      EXPECT_EQ(Evaluate(kSelect, a, b, 5), a != 0 ? b : 5);
    }
  }
}

TEST(ShapeFunction, StopsAtTheOperationThatFails) {
  // Requires 3 < n, and gives 3 * n.
  const int64_t constants[] = {3};
  const ShapeOperation operations[] = {{kLess, 1, 0}, {kRequire, 2}, {kMultiply, 0, 1}};
  const uint32_t results[] = {4};
  const ShapeFunction function = {1, constants, operations, {}, results};
  ASSERT_TRUE(Verify(function).ok());
  std::vector<int64_t> slots(function.slot_count());
  auto run = [&](int64_t n) {
    slots[0] = n;
    return Evaluate(function, slots.data());
  };
  EXPECT_EQ(run(3), &operations[1]);
  EXPECT_EQ(run(kHighest), &operations[2]);
  EXPECT_EQ(run(5), nullptr);
  EXPECT_EQ(slots[4], 15);
}

TEST(ShapeFunction, IsRefusedUnlessEverySlotIsWrittenBeforeItIsRead) {
  auto problem = [](ShapeOperation operation, uint32_t quoted = 0, uint32_t result = 1) {
    return std::string(Verify({1, {}, {operation}, {quoted}, {result}}).message());
  };
  EXPECT_EQ(problem({kAdd, 0, 0, 99}), "");
  EXPECT_EQ(problem({kRequire, 0, 0, 1}), "");
  EXPECT_EQ(problem({kAdd, 0, 1}), "the operation of slot 1 reads a later slot");
  EXPECT_EQ(problem({kSelect, 0, 0, 1}), "the operation of slot 1 reads a later slot");
  EXPECT_EQ(problem({ShapeOpcode{}}), "the operation of slot 1 is unknown");
  const std::string bad_quote = "the operation of slot 1 quotes a slot that is not written";
  EXPECT_EQ(problem({kRequire, 0, 0, 1}, 1), bad_quote);
  EXPECT_EQ(problem({kRequire, 0, 0, 2}), bad_quote);
  EXPECT_EQ(problem({kRequire, 0, 1, 0}), bad_quote);
  EXPECT_EQ(problem({kAdd, 0, 0}, 0, 2), "a result is never assigned");
}

}  // namespace
}  // namespace limber
