#include "compiler/passes/key_ranges.h"

#include <cmath>

#include "gtest/gtest.h"

namespace limber {
namespace {

TEST(IsMasked, NeedsAMaskThatNoProductCanOutweigh) {
  const Expr product = TileElement();
  const Expr mask = Value(Type{DType::kFloat32, {9}})[LoopIndex({9})];
  EXPECT_TRUE(IsMasked(product * 0.125 + mask));
  EXPECT_TRUE(IsMasked(Select(mask > 0, Tanh(product / 30) * 30, -INFINITY)));
  EXPECT_FALSE(IsMasked(product * 0.125));
  EXPECT_FALSE(IsMasked(Log(Max(product + mask, 0))));
  EXPECT_FALSE(IsMasked(Select(product > mask, product, -INFINITY)));
  EXPECT_FALSE(IsMasked(product * mask + mask));
}

}  // namespace
}  // namespace limber
