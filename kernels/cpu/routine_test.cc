#include "kernels/cpu/routine_test.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/cpu/emulated_images.h"

namespace limber::cpu {
namespace {

bool SameValue(float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); }

}  // namespace

std::vector<Variant> Variants(bool with_extensions) {
  std::vector<Variant> variants;
  for (const InstructionSet& set : kInstructionSets) {
    if (set.base != set.name && !with_extensions) continue;
    variants.push_back({&set, false});
    if (&set != &kBaselineInstructionSet) variants.push_back({&set, true});
  }
  return variants;
}

std::string NameOf(const testing::TestParamInfo<Variant>& variant) {
  return (variant.param.is_emulated ? "emulated_" : "") + std::string(variant.param.set->name);
}

void RoutineTest::SetUp() {
  const auto [set, is_emulated] = GetParam();
  if (!is_emulated && !set->is_supported()) GTEST_SKIP() << "this CPU has no " << set->name;
}

std::vector<float> RoutineTest::OnAnyThreads(
    std::string_view name, const std::function<std::vector<float>(Routine&)>& body) {
  const auto [set, is_emulated] = GetParam();
  const NamedImage* image = FindImage(name, *set, is_emulated ? EmulatedImages() : RoutineImages());
  std::vector<float> first;
  for (const int threads : {1, 2, 13}) {
    touch_ = threads == 2 ? GuardedBytes::Touch::kStart : GuardedBytes::Touch::kEnd;
    Routine routine(image->bytes(), threads);
    const std::vector<float> results = body(routine);
    tensors_.clear();
    if (threads == 1) first = results;
    EXPECT_TRUE(std::ranges::equal(results, first, SameValue)) << "on " << threads << " threads";
  }
  return first;
}

Balance RoutineTest::AnyBalance(int64_t depth, int64_t columns) {
  static constexpr bool kIsSafe = true;
  const auto powers = [&](int64_t count, float exponent) {
    float* const scales = Guarded<float>(count);
    for (int64_t i = 0; i < count; ++i) scales[i] = std::pow(i % 5 < 2 ? -0.5f : 0.7f, exponent);
    return scales;
  };
  const int64_t padded = PackedSize(1, columns);
  return {&kIsSafe, powers(depth, 1), powers(depth, -1), powers(padded, 1), powers(padded, -1)};
}

std::vector<float> RoutineTest::RunForTiles(Routine& routine, const void* arguments,
                                            int64_t batches, int64_t rows, int64_t columns) {
  std::vector<float> out(batches * rows * columns);
  std::vector<int> visits(out.size());
  routine.OnTile([&](const Tile& tile) {
    ASSERT_TRUE(tile.rows > 0 && tile.columns > 0 && tile.batch < batches &&
                tile.row + tile.rows <= rows && tile.column + tile.columns <= columns);
    for (int64_t r = 0; r < tile.rows; ++r) {
      for (int64_t c = 0; c < tile.columns; ++c) {
        const int64_t at = (tile.batch * rows + tile.row + r) * columns + tile.column + c;
        out[at] = tile.data[r * tile.row_stride + c];
        ++visits[at];
      }
    }
  });
  routine.Run(arguments);
  EXPECT_EQ(std::ranges::count(visits, 1), std::ssize(visits));
  return out;
}

std::vector<float> RandomFloats(int64_t count, float scale) {
  std::vector<float> values(count);
  Randomize(absl::MakeSpan(values), scale);
  return values;
}

testing::AssertionResult AllClose(absl::Span<const float> got, absl::Span<const double> expected,
                                  double tolerance) {
  if (got.size() != expected.size()) return testing::AssertionFailure() << "the sizes differ";
  for (size_t i = 0; i < got.size(); ++i) {
    if (std::abs(got[i] - expected[i]) <= tolerance) continue;
    if (SameValue(got[i], static_cast<float>(expected[i]))) continue;
    return testing::AssertionFailure() << "element " << i << " is " << got[i] << ", not "
                                       << expected[i] << ": off by " << got[i] - expected[i];
  }
  return testing::AssertionSuccess();
}

}  // namespace limber::cpu
