#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

TEST(AliasReshapes, AliasesACopyInOrder) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[n, m]) {
      y: f32[n*m] = x[i0/m, i0%m]
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[n, m]) {
      y: f32[n*m] = alias(x)
      return y
    })";
  EXPECT_THAT(After(AliasReshapes, kBefore), IsGraph(kAfter));
}

TEST(AliasReshapes, KeepsATransposeAndAPrefix) {
  ExpectUnchanged(AliasReshapes, R"(
    graph(x: f32[n, n]) {
      transposed: f32[n, n] = x[i1, i0]
      prefix: f32[n/2, n] = x[i0, i1]
      return transposed, prefix
    })");
}

}  // namespace
}  // namespace limber
