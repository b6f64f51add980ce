// The simplifications that the compiler relies on.

#include "shapefn/dim.h"

#include "gmock/gmock.h"

namespace limber {
namespace {

class DimTest : public testing::Test {
 protected:
  const Dim b = Dim::Symbol("b");
  const Dim s = Dim::Symbol("s");
  const Dim d = Dim::Symbol("d");
  const Dim any = Dim::Symbol("any", Range{});
};

TEST_F(DimTest, PolynomialsAreCanonical) {
  EXPECT_EQ((b + s) * (b - s), b * b - s * s);
  EXPECT_EQ(b + 1 - b, 1);
  EXPECT_EQ(ToString(2 * b + (s + 1) / 2), "2*b + ((s + 1)/2)");
  EXPECT_NE(Dim::Symbol("b"), b);
}

TEST_F(DimTest, AnInferredSizeCancels) {
  EXPECT_EQ(b * s * 384 / (b * s * 32), 12);
  EXPECT_EQ(b * (s + 1) * 64 / (s + 1), 64 * b);
  EXPECT_EQ(b * s * 384 % (b * 12), 0);
  EXPECT_EQ(DivideExactly(b * s + 1, b), std::nullopt);
  EXPECT_EQ(CeilDivide(4 * s, 2), 2 * s);
}

TEST_F(DimTest, StridesCompose) {
  EXPECT_EQ(((s + 1) / 2 + 1) / 2, (s + 3) / 4);
  EXPECT_EQ((2 * s + 1) / 4, s / 2);
}

TEST_F(DimTest, AFlatPositionSplitsIntoItsIndices) {
  const Dim i = Dim::Index(0, s);
  for (Dim width : {Dim(32), d, 3 * d, d + 1}) {
    const Dim j = Dim::Index(1, width);
    EXPECT_EQ((i * width + j) / width, i) << ToString(width);
    EXPECT_EQ((i * width + j) % width, j) << ToString(width);
  }
  const Dim too_wide = Dim::Index(1, d + 1);
  EXPECT_NE((i * d + too_wide) / d, i);
}

TEST_F(DimTest, IndicesJoinIntoTheirFlatPosition) {
  const Dim i = Dim::Index(0, b * s * d);
  EXPECT_EQ(Recombine(i / d * d + i % d), i);
  const Dim j = Dim::Index(0, b * 384);
  EXPECT_EQ(Recombine(j / 384 * 384 + j / 32 % 12 * 32 + j % 32), j);
  EXPECT_EQ(Recombine(i / (s * d) * s * d + i / d % s * d + i % d), i);
  EXPECT_EQ(Recombine(j / 64 + j % 32), j / 64 + j % 32);
}

TEST_F(DimTest, ALoopVariableIsWithinItsExtent) {
  const Dim i = Dim::Index(0, s);
  EXPECT_TRUE((i < s).proved());
  EXPECT_TRUE((i + d < d).refuted());
  EXPECT_TRUE((Dim::Index(0, s * d) / d < s).proved());
  EXPECT_FALSE((i + 1 < s).proved());
  EXPECT_EQ(Dim::Index(0, 1), 0);
}

TEST_F(DimTest, SlicesClampAway) {
  EXPECT_EQ(Min(Range::kHighest, s), s);
  EXPECT_EQ(Clamp(s, 0, s + d), s);
  EXPECT_EQ(Max(Min(s, 512), 0), Min(s, 512));
  EXPECT_EQ(Select(Eq(s, 0), 0, s), s);
  EXPECT_NE(Max(any, 0), any);
}

TEST_F(DimTest, BroadcastingIsASetOfSizes) {
  EXPECT_EQ(BroadcastSize(BroadcastSize(b, s), b), BroadcastSize(s, b));
  EXPECT_EQ(BroadcastSize(s, 1), s);
  EXPECT_EQ(BroadcastSize(s, 8), 8);
}

TEST_F(DimTest, SlopeIsTheStride) {
  const Dim i = Dim::Index(0, s);
  const Dim j = Dim::Index(1, d);
  EXPECT_EQ(Slope(i * d + j / 2, i), d);
  EXPECT_EQ(Slope(i * d, j), 0);
  EXPECT_EQ(Slope(i * d + j / 2, j), std::nullopt);
  EXPECT_EQ(Slope(i * i, i), std::nullopt);
}

TEST_F(DimTest, AnOverflowHasNoValue) {
  auto two = [](Dim) { return int64_t{2}; };
  EXPECT_EQ(Evaluate(s * Range::kHighest, two), std::nullopt);
  EXPECT_EQ(Evaluate(Dim(Range::kHighest) + 1, two), std::nullopt);
  EXPECT_EQ(Evaluate(MultiplySaturating(s, Range::kHighest), two), Range::kHighest);
}

}  // namespace
}  // namespace limber
