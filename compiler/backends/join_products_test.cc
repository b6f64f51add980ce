#include "compiler/backends/join_products.h"

#include "absl/strings/substitute.h"
#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

// A gate, and a product whose epilogue multiplies by `factor`.
std::string Gated(std::string_view factor) {
  return absl::Substitute(R"(
    graph(x: f32[1, n, 8]) {
      gate: f32[1, n, 4] = call() "matmul" flops 1 {
        a = matrices x batches 1 stride 8 at 0
        products = size 1
        product_epilogue = hook [1, n, 4] into gate = tile
      }
      other: f32[1, n, 8] = -x[0, i1, i2]
      y: f32[1, n, 4] = call() "matmul" flops 2 {
        a = matrices x batches 1 stride 8 at 0
        products = size 1
        product_epilogue = hook [1, n, 4] into y = tile * $0
      }
      return y, other, gate
    })",
                          factor);
}

TEST(JoinProducts, MakesOneCallOfAGateAndWhatItGates) {
  constexpr std::string_view kAfter = R"(
    graph(x: f32[1, n, 8]) {
      gate: f32[1, n, 4], y: f32[1, n, 4] = call() "matmul" flops 3 {
        a = matrices x batches 1 stride 8 at 0
        products = size 2
        product_epilogue = hook [1, n, 4] into gate = tile
        product_epilogue = hook [1, n, 4] into y = tile * gate[0, i1, i2]
      }
      other: f32[1, n, 8] = -x[0, i1, i2]
      return y, other, gate
    })";
  EXPECT_THAT(After(JoinProducts, Gated("gate[0, i1, i2]")), IsGraph(kAfter));
}

TEST(JoinProducts, KeepsAProductThatReadsWhatIsNotReady) {
  ExpectUnchanged(JoinProducts, Gated("gate[0, i1, 3 - i2]"));
  ExpectUnchanged(JoinProducts, Gated("other[0, i1, i2]"));
}

}  // namespace
}  // namespace limber
