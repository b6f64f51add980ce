#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

TEST(ReadMatricesInPlace, ReadsEachHeadWhereItLies) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[n, 24]) {
      heads: f32[3, n, 8] = x[i1, 8*i0 + i2]
      y: f32[n] = call() "matmul" flops 0 {
        a = matrices heads batches 3 stride 8 at 8*n*i0; out = buffer y
      }
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[n, 24]) {
      y: f32[n] = call() "matmul" flops 0 {
        a = matrices x batches 3 stride 24 at 8*i0; out = buffer y
      }
      return y
    })";
  EXPECT_THAT(After(For<ReadMatricesInPlace>, kBefore), IsGraph(kAfter));
  ExpectUnchanged(For<ReadMatricesInPlace, false>, kBefore);
}

TEST(ReadMatricesInPlace, KeepsACopyWhoseColumnsWereApart) {
  ExpectUnchanged(For<ReadMatricesInPlace>, R"(
    graph(x: f32[n, 24]) {
      heads: f32[3, n, 8] = x[i1, i0 + 3*i2]
      y: f32[n] = call() "matmul" flops 0 {
        a = matrices heads batches 3 stride 8 at 8*n*i0; out = buffer y
      }
      return y
    })");
}

}  // namespace
}  // namespace limber
