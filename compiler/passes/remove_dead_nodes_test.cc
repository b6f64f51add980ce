#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

TEST(RemoveDeadNodes, RemovesAWholeChainButNoCheck) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[n]) {
      a: f32[n] = -x[i0]
      b: f32[n] = -a[i0]
      require n < 9, "too long"
      return x
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[n]) {
      require n < 9, "too long"
      return x
    })";
  EXPECT_THAT(After(RemoveDeadNodes, kBefore), IsGraph(kAfter));
}

TEST(RemoveDeadNodes, KeepsWhatOnlyBindsASize) {
  ExpectUnchanged(RemoveDeadNodes, R"(
    graph(x: f32[n], parts: sequence f32[?]) {
      count: i64[] = i64(sum(k < n: x[k]))
      read size = scalar(count)
      joined: f32[total] = concatenate(parts) axis 0
      y: f32[size, total] = 1
      return y
    })");
}

}  // namespace
}  // namespace limber
