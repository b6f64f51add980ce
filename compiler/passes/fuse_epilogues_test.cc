#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

TEST(FuseEpilogues, MovesABiasAndAnActivationIntoTheHook) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[n, 8], bias: f32[8]) {
      product: f32[1, n, 8] = call() "matmul" flops 0 { store = hook [1, n, 8] into product = tile }
      biased: f32[n, 8] = product[0, i0, i1] + bias[i1]
      y: f32[n, 8] = max(biased[i0, i1], 0)
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[n, 8], bias: f32[8]) {
      y: f32[n, 8] = call() "matmul" flops 0 { store = hook [1, n, 8] into y = max(tile + bias[i2], 0) }
      return y
    })";
  EXPECT_THAT(After(For<FuseEpilogues>, kBefore), IsGraph(kAfter));
  ExpectUnchanged(For<FuseEpilogues, false>, kBefore);
}

TEST(FuseEpilogues, KeepsAConsumerThatTransposes) {
  ExpectUnchanged(For<FuseEpilogues>, R"(
    graph(x: f32[n, 8]) {
      product: f32[1, n, 8] = call() "matmul" flops 0 { store = hook [1, n, 8] into product = tile }
      y: f32[8, n] = -product[0, i1, i0]
      return y
    })");
}

TEST(FuseEpilogues, KeepsAProductThatIsAlsoAnOutput) {
  ExpectUnchanged(For<FuseEpilogues>, R"(
    graph(x: f32[n, 8]) {
      product: f32[1, n, 8] = call() "matmul" flops 0 { store = hook [1, n, 8] into product = tile }
      y: f32[n, 8] = -product[0, i0, i1]
      return y, product
    })");
}

}  // namespace
}  // namespace limber
