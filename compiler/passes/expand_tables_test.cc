#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

TEST(ExpandTables, GivesEachChannelItsGroupsMean) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[n, 32], means: f32[8]) {
      y: f32[n, 32] = x[i0, i1] - means[i1/4]
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[n, 32], means: f32[8]) {
      table: f32[min(n, 1), 32] = means[i1/4]
      y: f32[n, 32] = x[i0, i1] - table[0, i1]
      return y
    })";
  EXPECT_THAT(After(ExpandTables, kBefore), IsGraph(kAfter));
}

TEST(ExpandTables, KeepsALoadThatIsMadeOnceOrThatALoopHoists) {
  ExpectUnchanged(ExpandTables, R"(
    graph(x: f32[n, 8], means: f32[n]) {
      y: f32[n, 32] = x[i0, i1/4] - means[i0/2]
      return y
    })");
}

}  // namespace
}  // namespace limber
