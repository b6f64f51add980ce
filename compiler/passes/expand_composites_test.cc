#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

TEST(ExpandComposites, LeavesTheDefinitionBehindAView) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[n]) {
      y: f32[n] = composite(x) "negate" [] {
        require n < 9, "too long"
        inner: f32[n] = -x[i0]
        yield inner
      }
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[n]) {
      require n < 9, "too long"
      inner: f32[n] = -x[i0]
      y: f32[n] = inner[i0]
      return y
    })";
  EXPECT_THAT(After(ExpandComposites, kBefore), IsGraph(kAfter));
}

TEST(ExpandComposites, KeepsOtherRegions) {
  ExpectUnchanged(ExpandComposites, R"(
    graph(x: f32[n]) {
      y: f32[n] = loop(x) for trip < 2 carrying (last: f32[n]) {
        next: f32[n] = -last[i0]
        yield next
      }
      return y
    })");
}

}  // namespace
}  // namespace limber
