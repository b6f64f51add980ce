#include "base/float_format.h"

#include <cmath>
#include <limits>

#include "gtest/gtest.h"

namespace limber {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

TEST(FloatFormat, EveryNarrowNumberSurvivesARoundTrip) {
  for (const DTypeInfo& info : kDTypes) {
    if (info.kind != DTypeKind::kFloat || info.bits > 16) continue;
    for (uint64_t bits = 0; bits < uint64_t{1} << info.bits; ++bits) {
      const double value = DecodeFloat(info.dtype, bits);
      if (!std::isnan(value)) ASSERT_EQ(EncodeFloat(info.dtype, value), bits) << info.name;
    }
  }
}

TEST(FloatFormat, KnowsTheLargestNumbers) {
  EXPECT_EQ(LargestFinite(DType::kFloat16), 65504);
  EXPECT_EQ(LargestFinite(DType::kFloat8E4M3FN), 448);
  EXPECT_EQ(LargestFinite(DType::kFloat8E4M3FNUZ), 240);
  EXPECT_EQ(LargestFinite(DType::kFloat8E5M2), 57344);
  EXPECT_EQ(LargestFinite(DType::kFloat8E5M2FNUZ), 57344);
  EXPECT_EQ(LargestFinite(DType::kFloat4E2M1), 6);
  EXPECT_EQ(LargestFinite(DType::kFloat8E8M0), std::ldexp(1, 127));
}

TEST(FloatFormat, RoundsTiesToEvenAndOverflowsByTheTypesRule) {
  auto round = [](DType dtype, double value) {
    return DecodeFloat(dtype, EncodeFloat(dtype, value));
  };
  EXPECT_EQ(round(DType::kFloat16, 2049), 2048);
  EXPECT_EQ(round(DType::kFloat16, 2051), 2052);
  EXPECT_EQ(round(DType::kFloat16, 65520), kInfinity);
  EXPECT_TRUE(std::isnan(round(DType::kFloat8E4M3FN, 500)));
  EXPECT_EQ(round(DType::kFloat4E2M1, -kInfinity), -6);
  EXPECT_EQ(EncodeFloat(DType::kFloat8E4M3FNUZ, -1e-9), 0);
}

}  // namespace
}  // namespace limber
