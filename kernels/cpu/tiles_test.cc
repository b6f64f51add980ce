// Every row of the table of tiles, through the routines that use it. All factors are integers, so
// every sum must be exact.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <random>

#include "kernels/cpu/convolution_test.h"
#include "kernels/cpu/routine_test.h"

namespace limber::cpu {
namespace {

// How far bytes lie from their zero point. These reach each form and span of ByteRows.
constexpr int kSpreads[] = {0, 3, 10, 18, 30, 400};
// Only the ends of the range, which saturate any sum of 16 bits that is not guarded.
constexpr int kExtremes = -1;

class TilesTest : public RoutineTest {
 protected:
  int Between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }

  // Of floats, few enough bits that no sum rounds.
  std::vector<float> Weights(Factors factors, int64_t count, bool are_extreme) {
    const int limit = factors.left == DType::kInt16 ? 2048 : 128;
    std::vector<float> weights(count);
    const int one_end = Between(0, 2);
    for (float& weight : weights) {
      const int end = one_end < 2 ? one_end : Between(0, 1);
      weight = are_extreme ? end * (2 * limit - 1) - limit : Between(-limit, limit - 1);
    }
    return weights;
  }

  uint8_t ZeroPoint(Factors factors, bool is_signed) {
    if (factors.left != DType::kUInt8 || !is_signed) return 0;
    return Between(0, 3) == 0 ? 255 * Between(0, 1) : Between(0, 255);
  }

  float Activation(Factors factors, int zero_point, int spread) {
    if (factors.left != DType::kUInt8) return Between(-20, 20);
    if (spread == kExtremes || Between(0, 60) == 0) return 255 * Between(0, 1);
    return std::clamp(zero_point + Between(-2 * spread, 2 * spread), 0, 255);
  }

  void ExpectSums(std::string_view name, Factors factors, const std::vector<double>& expected,
                  const std::function<std::vector<float>(Routine&)>& body) {
    const std::vector<float> got = OnAnyThreads(name, [&](Routine& routine) {
      std::vector<float> sums = body(routine);
      if (IsFloat(factors.left)) return sums;
      // As differences, which a float holds exactly if they matter.
      for (size_t i = 0; i < sums.size(); ++i)
        sums[i] = std::bit_cast<int32_t>(sums[i]) - expected[i];
      return sums;
    });
    EXPECT_TRUE(
        AllClose(got, IsFloat(factors.left) ? expected : std::vector<double>(got.size()), 0))
        << name;
  }

  void CheckMatMul(Factors factors, int64_t batches, int64_t rows, int64_t columns, int64_t steps,
                   int spread = 10, bool is_signed = true) {
    const int64_t depth = steps * factors.step();
    SCOPED_TRACE(testing::Message() << batches << " x " << rows << " x " << columns << " x "
                                    << depth << ", spread " << spread);
    std::vector<uint8_t> zero_points(batches * rows);
    std::vector<float> left(batches * rows * depth);
    const std::vector<float> right =
        Weights(factors, batches * depth * columns, Between(0, 1) == 0);
    std::vector<double> expected(batches * rows * columns);
    for (int64_t row = 0; row < batches * rows; ++row) {
      zero_points[row] = ZeroPoint(factors, is_signed);
      for (int64_t k = 0; k < depth; ++k) {
        const double x = left[row * depth + k] = Activation(factors, zero_points[row], spread);
        for (int64_t c = 0; c < columns; ++c)
          expected[row * columns + c] +=
              (x - zero_points[row]) * right[(row / rows * depth + k) * columns + c];
      }
    }
    CheckProduct(factors, {batches, rows, columns, depth}, left, zero_points, right, expected);
  }

  void CheckProduct(Factors factors, std::array<int64_t, 4> sizes, const std::vector<float>& left,
                    const std::vector<uint8_t>& zero_points, const std::vector<float>& right,
                    const std::vector<double>& expected) {
    const auto [batches, rows, columns, depth] = sizes;
    const std::vector<float> packed = Pack(right, batches, depth, columns, factors.step());
    const int64_t panels = batches * PackedSize(1, columns) / kPanelWidth;
    ExpectSums(
        TiledName("matmul", factors.left, factors.right), factors, expected, [&](Routine& routine) {
          const MatMulArguments arguments = {
              batches,
              rows,
              depth,
              routine.Strided(0, Guarded(Encode(factors.left, left)), rows * depth / factors.step(),
                              depth),
              1,
              {columns,
               Guarded(Encode(factors.right, packed)),
               Routine::hook(),
               {Guarded(zero_points), 1, Guarded(ColumnSums(packed, panels, factors.step()))}}};
          return RunForTiles(routine, &arguments, batches, rows, columns);
        });
  }

  // `is_depthwise` needs one channel in each group.
  void CheckConvolution(Factors factors, ConvolutionArguments a, int spread,
                        bool is_depthwise = false) {
    const bool allows_winograd = false;
    a.allows_winograd = &allows_winograd;
    const int64_t image_size = a.height.input * a.width.input * a.groups * a.in_channels;
    const int64_t depth = a.height.kernel * a.width.kernel * a.in_channels;
    std::vector<uint8_t> zero_points(a.batches);
    std::vector<float> input, levels;
    for (uint8_t& zero_point : zero_points) {
      zero_point = ZeroPoint(factors, Between(0, 1) == 0);
      for (int64_t i = 0; i < image_size; ++i)
        levels.push_back(input.emplace_back(Activation(factors, zero_point, spread)) - zero_point);
    }
    const std::vector<float> weights =
        Weights(factors, a.groups * depth * a.out_channels, Between(0, 1) == 0);
    std::vector<float> by_tap(weights.size());
    for (int64_t i = 0; is_depthwise && i < std::ssize(weights); ++i)
      by_tap[i % depth * a.groups + i / depth] = weights[i];
    const std::vector<float> packed =
        is_depthwise ? Pack(by_tap, 1, depth, a.groups)
                     : Pack(weights, a.groups, depth, a.out_channels, factors.step());
    const int64_t panels = a.groups * PackedSize(1, a.out_channels) / kPanelWidth;
    ExpectSums(
        is_depthwise ? "depthwise_bytes" : TiledName("convolution", factors.left, factors.right),
        factors, Reference(a, levels, weights), [&](Routine& routine) {
          a.input = Guarded(Encode(factors.left, input));
          a.weights = Guarded(Encode(is_depthwise ? DType::kFloat32 : factors.right, packed));
          a.epilogue = Routine::hook();
          a.zero_points = {
              Guarded(zero_points), 1,
              is_depthwise ? nullptr : Guarded(ColumnSums(packed, panels, factors.step()))};
          return RunForTiles(routine, &a, 1, Pixels(a), a.groups * a.out_channels);
        });
  }

  ConvolutionAxis RandomAxis() {
    return {Between(0, 12), Between(1, 9), Between(1, 5), Between(1, 2), Between(0, 3) == 0 ? 2 : 1,
            Between(-1, 4)};
  }

  int AnySpread() {
    return Between(0, 5) == 0 ? kExtremes : kSpreads[Between(0, std::size(kSpreads) - 1)];
  }

  std::minstd_rand random_;
};

TEST_P(TilesTest, EveryShape) {
  for (const Factors factors : FactorsOf("matmul")) {
    for (int64_t rows = 1; rows <= 7; ++rows) {
      for (const int64_t columns : {1, 17, 48, 111})
        CheckMatMul(factors, 1, rows, columns, Between(1, 21), AnySpread(), rows % 2 == 0);
    }
  }
}

TEST_P(TilesTest, EmptySizes) {
  for (const Factors factors : FactorsOf("matmul")) {
    CheckMatMul(factors, 0, 3, 5, 7);
    CheckMatMul(factors, 2, 0, 5, 7);
    CheckMatMul(factors, 2, 3, 0, 7);
    CheckMatMul(factors, 2, 31, 70, 0);
  }
}

TEST_P(TilesTest, SeveralBlocks) {
  for (const Factors factors : FactorsOf("matmul")) {
    CheckMatMul(factors, 1, 201, 70, 113);
    CheckMatMul(factors, 1, 80, 33, 1025);
    CheckMatMul(factors, 3, 13, 150, 100);
  }
}

TEST_P(TilesTest, BytesNeverSaturate) {
  const Factors bytes = {DType::kUInt8, DType::kInt8};
  for (const bool is_signed : {false, true}) {
    for (int trial = 0; trial < 6; ++trial) {
      for (const int spread : kSpreads)
        CheckMatMul(bytes, 1, 11, 20, Between(100, 600), spread, is_signed);
      CheckMatMul(bytes, 1, 11, 20, 512, kExtremes, is_signed);
    }
  }
}

// Each span has one pair whose levels total just under, at or over a limit of ByteRows.
TEST_P(TilesTest, BytesAtTheLimits) {
  constexpr int64_t kDepth = 256;
  for (const int total : {127, 128, 129, 255, 256, 257, 258, -127, -128, -129}) {
    const uint8_t zero_point = total > 200 ? 0 : 128;
    for (const int64_t gap : {8, 16, 32}) {
      for (const float weight : {-128, 127}) {
        std::vector<float> left(kDepth, zero_point);
        for (int64_t k = 0; k < kDepth; k += gap) {
          left[k] += total >> 1;
          left[k + (gap == 16 ? 1 : 5)] += total - (total >> 1);
        }
        const int64_t spans = kDepth / gap;
        CheckProduct({DType::kUInt8, DType::kInt8}, {1, 1, 160, kDepth}, left, {zero_point},
                     std::vector<float>(kDepth * 160, weight),
                     std::vector<double>(160, static_cast<double>(spans * total) * weight));
      }
    }
  }
}

TEST_P(TilesTest, Convolutions) {
  for (const Factors factors : FactorsOf("convolution")) {
    for (int i = 0; i < 30; ++i) {
      CheckConvolution(factors,
                       {Between(0, 3), RandomAxis(), RandomAxis(), i % 3 == 0 ? 3 : 1,
                        Between(1, 12) * factors.step(), Between(1, 40)},
                       AnySpread());
    }
    CheckConvolution(factors, {2, Axis(3, 3), Axis(7, 3), 1, 200 * factors.step(), 17}, 10);
  }
}

TEST_P(TilesTest, DepthwiseBytes) {
  const Factors bytes = {DType::kUInt8, DType::kInt8};
  for (int i = 0; i < 30; ++i)
    CheckConvolution(bytes, {Between(0, 3), RandomAxis(), RandomAxis(), Between(1, 40), 1, 1},
                     AnySpread(), true);
  for (const int64_t kernel : {3, 5, 7})
    CheckConvolution(bytes, {2, Axis(6, kernel), Axis(29, kernel, Between(1, 2)), 51, 1, 1},
                     kExtremes, true);
}

LIMBER_TILE_TEST_SUITE(TilesTest);

}  // namespace
}  // namespace limber::cpu
