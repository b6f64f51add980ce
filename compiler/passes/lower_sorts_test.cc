#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

TEST(LowerSorts, CallsTheRoutine) {
  constexpr std::string_view kBefore = R"(
    graph(keys: i64[n, m]) {
      y: i64[n, min(m, 3)] = sort(keys)
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(keys: i64[n, m]) {
      y: i64[n, min(m, 3)], workspace: i64[n, m, 2] = call() "sort" flops 0 {
        size n; size m; size min(m, 3)
        buffer keys; buffer y; buffer workspace
      }
      return y
    })";
  EXPECT_THAT(After(LowerSorts, kBefore), IsGraph(kAfter));
}

}  // namespace
}  // namespace limber
