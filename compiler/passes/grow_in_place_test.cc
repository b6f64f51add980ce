#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

TEST(GrowInPlace, StoresWhatALoopPrependsToBackwards) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[n], row: f32[2]) {
      all: f32[m] = loop(x) for trip < n carrying (old: f32[d]) {
        new: f32[d + 2] = i0 < 2 ? row[i0] : old[i0 - 2]
        yield new
      }
      return all
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[n], row: f32[2]) {
      start: f32[n] = x[n - 1 - i0]
      stored: f32[m] = loop(start) for trip < n carrying (old: f32[d]) {
        longer: f32[d + 2] = extend(old)
        new: f32[d + 2] = update(longer) over [2] new[i0 + d] = row[1 - i0]
        yield new
      }
      all: f32[m] = stored[m - 1 - i0]
      return all
    })";
  EXPECT_THAT(After(GrowInPlace, kBefore), IsGraph(kAfter));
}

TEST(GrowInPlace, ContinuesAPrefixThatMayBeTheWhole) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[n], row: f32[k]) {
      all: f32[m] = loop(x) for trip < n carrying (old: f32[d]) {
        new: f32[d + 2] = i0 < min(k, d) ? old[i0] : 1.0
        yield new
      }
      return all
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[n], row: f32[k]) {
      all: f32[m] = loop(x) for trip < n carrying (old: f32[d]) {
        kept: f32[min(k, d)] = extend(old)
        longer: f32[d + 2] = extend(kept)
        new: f32[d + 2] = update(longer) over [d + 2 - min(k, d)] new[i0 + min(k, d)] = 1.0
        yield new
      }
      return all
    })";
  EXPECT_THAT(After(GrowInPlace, kBefore), IsGraph(kAfter));
}

TEST(GrowInPlace, KeepsATensorWhoseOldElementsChange) {
  ExpectUnchanged(GrowInPlace, R"(
    graph(x: f32[n], row: f32[2]) {
      all: f32[m] = loop(x) for trip < n carrying (old: f32[d]) {
        new: f32[d + 2] = i0 < d ? old[i0] * 2.0 : row[i0 - d]
        yield new
      }
      return all
    })");
}

}  // namespace
}  // namespace limber
