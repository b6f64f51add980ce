#include "kernels/cpu/block_matmul.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "kernels/cpu/routine_test.h"

namespace limber::cpu {
namespace {

struct Problem {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  ScaleFormat format = ScaleFormat::kFloat32;
  bool has_zero_points = true;
  bool is_extreme = false;  // every level and value is the greatest
};

// Random weights, packed and as numbers.
struct Weights {
  Weights(const Problem& p, BlockLayout layout) : numbers(p.depth * p.columns) {
    const int64_t blocks = (p.depth + kBlockLength - 1) / kBlockLength;
    const int64_t count = PackedSize(blocks, p.columns);
    const uint32_t top = (1 << layout.bits) - 1;
    values.resize(count * layout.words());
    std::mt19937 random(p.depth);
    for (int64_t at = 0; at < count; ++at) {
      const auto code = static_cast<uint16_t>(0xe000 + random() % 0x1000);
      int64_t zero_point = p.has_zero_points ? random() & top : top / 2 + 1;
      scales.push_back(static_cast<float>(static_cast<int>(random() % 200) - 100) / 256);
      if (p.format == ScaleFormat::kCompact) {
        scales.back() =
            std::bit_cast<float>(CompactScale::kLeastBits + (code << CompactScale::kShift));
        zero_point = CompactScale::LeastZeroPoint(layout.bits) + code % CompactScale::kZeroPoints;
      }
      if (layout.bits == 16) zero_point = 0;
      compact.push_back(code);
      zero_points.push_back(zero_point);
      const int64_t lane = at % kPanelWidth;
      const int64_t block = at / kPanelWidth;
      const int64_t column = block / blocks * kPanelWidth + lane;
      for (int64_t i = 0; i < kBlockLength; ++i) {
        int64_t value = p.is_extreme ? top : random() & top;
        if (layout.bits == 16) value = (2 * value - top) * (kMostBlockTotal / kBlockLength) / top;
        values[(block * layout.words() + layout.WordOf(i)) * kPanelWidth + lane] |=
            (value & top) << layout.ShiftOf(i);
        const int64_t k = block % blocks * kBlockLength + i;
        if (k < p.depth && column < p.columns)
          numbers[k * p.columns + column] = static_cast<double>(value - zero_point) * scales.back();
      }
    }
  }

  std::vector<double> numbers;
  std::vector<uint32_t> values;
  std::vector<float> scales;
  std::vector<uint16_t> compact;
  std::vector<uint8_t> zero_points;
};

class BlockMatMulTest : public RoutineTest {
 protected:
  void Check(const Problem& p) {
    for (const Factors factors : FactorsOf("block_matmul")) {
      const bool takes_compact = !IsFloat(factors.left) && IsUnsigned(factors.right);
      if (p.format != ScaleFormat::kCompact || takes_compact) Check(p, factors);
    }
  }

  void Check(const Problem& p, Factors factors) {
    const std::string name = TiledName("block_matmul", factors.left, factors.right);
    SCOPED_TRACE(testing::Message()
                 << name << ": " << p.rows << " x " << p.columns << " x " << p.depth);
    const Weights weights(p, {Info(factors.left).bits, Info(factors.right).bits});

    // Levels that rounding leaves as they are, since each block has the greatest.
    const float top = factors.left == DType::kInt8 ? INT8_MAX : INT16_MAX;
    std::vector<float> a = RandomFloats(p.rows * p.depth, top);
    std::vector<float> depth_scales(p.depth);
    std::vector<double> expected(p.rows * p.columns);
    for (int64_t at = 0; at < std::ssize(a); ++at) {
      const int64_t k = at % p.depth;
      const float level = p.is_extreme || k % kBlockLength == 0 ? -top : std::round(a[at]);
      const float x =
          std::ldexp(level / (top + 1), -static_cast<int>(at / p.depth + k / kBlockLength) % 3);
      depth_scales[k] = p.has_zero_points ? std::ldexp(1.0f, static_cast<int>(k % 5)) : 1;
      a[at] = x / depth_scales[k];
      for (int64_t c = 0; c < p.columns; ++c)
        expected[at / p.depth * p.columns + c] += x * weights.numbers[k * p.columns + c];
    }

    const std::vector<float> got = OnAnyThreads(name, [&](Routine& routine) {
      constexpr DType kScaleTypes[] = {DType::kFloat32, DType::kFloat16, DType::kBFloat16};
      const bool is_compact = p.format == ScaleFormat::kCompact;
      const void* scales =
          is_compact ? static_cast<void*>(Guarded(weights.compact))
                     : Guarded(Encode(kScaleTypes[static_cast<int>(p.format)], weights.scales));
      const BlockMatMulArguments arguments = {
          .rows = p.rows,
          .depth = p.depth,
          .a = routine.Strided(0, Guarded(a), 0, p.depth),
          .products = 1,
          .product = {.columns = p.columns,
                      .depth_scales = p.has_zero_points ? Guarded(depth_scales) : nullptr,
                      .values = Guarded(weights.values),
                      .scale_format = p.format,
                      .scales = scales,
                      .zero_points =
                          p.has_zero_points && !is_compact ? Guarded(weights.zero_points) : nullptr,
                      .epilogue = Routine::hook()}};
      return RunForTiles(routine, &arguments, 1, p.rows, p.columns);
    });
    const double unit = 1e-6 * (1 << std::min(Info(factors.right).bits, 12));
    EXPECT_TRUE(AllClose(got, expected, unit * std::sqrt(p.depth)));
  }
};

TEST_P(BlockMatMulTest, EveryTileShape) {
  for (int64_t rows = 1; rows <= 7; ++rows) {
    for (const int64_t columns : {1, 17, 48, 111}) Check({rows, columns, 75});
  }
}

TEST_P(BlockMatMulTest, EveryFormatOfScales) {
  using enum ScaleFormat;
  for (const ScaleFormat format : {kFloat32, kFloat16, kBFloat16, kCompact}) {
    for (const bool has_zero_points : {false, true}) Check({5, 40, 96, format, has_zero_points});
  }
}

TEST_P(BlockMatMulTest, NoSumSaturates) {
  Check({.rows = 6, .columns = 32, .depth = 64, .is_extreme = true});
}

TEST_P(BlockMatMulTest, EmptySizes) {
  Check({0, 5, 32});
  Check({3, 0, 32});
  Check({3, 5, 0});
}

TEST_P(BlockMatMulTest, SeveralUnits) {
  Check({301, 70, 33});
  Check({2, 4200, 64});
  Check({7, 3, kMostBlockedDepth});
}

LIMBER_TILE_TEST_SUITE(BlockMatMulTest);

}  // namespace
}  // namespace limber::cpu
