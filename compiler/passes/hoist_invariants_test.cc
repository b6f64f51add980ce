#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

TEST(HoistInvariants, MovesOutWhatFollowsFromAnUnchangedValue) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[n], w: f32[n]) {
      y: f32[n], last: f32[n] = loop(x, w) for trip < 9 carrying (old: f32[n], same: f32[n]) {
        gain: f32[n] = exp(same[i0])
        new: f32[n] = old[i0] * gain[i0]
        yield new, same
      }
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[n], w: f32[n]) {
      gain: f32[n] = exp(w[i0])
      y: f32[n] = loop(x) for trip < 9 carrying (old: f32[n]) {
        new: f32[n] = old[i0] * gain[i0]
        yield new
      }
      return y
    })";
  EXPECT_THAT(After(HoistInvariants, kBefore), IsGraph(kAfter));
}

TEST(HoistInvariants, KeepsWhatReliesOnACheckOrOnTheTrip) {
  ExpectUnchanged(HoistInvariants, R"(
    graph(x: f32[n], w: f32[m]) {
      y: f32[n] = loop(x) for trip < n carrying (old: f32[n]) {
        own: f32[] = x[trip]
        require 0 < m, "empty"
        first: f32[] = exp(w[0])
        new: f32[n] = old[i0] * first[] + own[]
        yield new
      }
      return y
    })");
}

}  // namespace
}  // namespace limber
