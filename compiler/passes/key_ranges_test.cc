#include "compiler/passes/key_ranges.h"

#include <cmath>

#include "gtest/gtest.h"

namespace limber {
namespace {

TEST(MaskOf, NeedsAMaskThatNoProductCanOutweigh) {
  const Expr product = TileElement();
  const Expr mask = Value(Type{DType::kFloat32, {9}})[LoopIndex({9})];
  EXPECT_TRUE(MaskOf(product * 0.125 + mask));
  EXPECT_TRUE(MaskOf(Select(mask > 0, Tanh(product / 30) * 30, -INFINITY)));
  EXPECT_FALSE(MaskOf(product * 0.125));
  EXPECT_FALSE(MaskOf(Log(Max(product + mask, 0))));
  EXPECT_FALSE(MaskOf(Select(product > mask, product, -INFINITY)));
  EXPECT_FALSE(MaskOf(product * mask + mask));
}

}  // namespace
}  // namespace limber
