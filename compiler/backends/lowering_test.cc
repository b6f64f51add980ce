#include "absl/strings/substitute.h"
#include "compiler/backends/cpu/cpu_backend.h"
#include "compiler/backends/cuda/cuda_backend.h"
#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

void LowerForCpu(Graph& graph) {
  RecognizeMatMul(graph);
  NewCpuBackend(Precision::kFloat32)->Lower(graph, {});
  InlineViews(graph);
}

// What `--explain` says of a product of x[n, 64] and a constant w[64, columns].
std::vector<std::string> Explained(const Backend& backend, std::string_view left,
                                   std::string_view right, std::string_view sum, int columns = 64) {
  Graph graph = GraphOf(absl::Substitute(R"(
    graph(x: $0[n, 64]) {
      w: $1[64, $3] = const
      y: $2[n, $3] = sum(k < 64: $2(x[i0, k]) * $2(w[k, i1]))
      return y
    })",
                                         left, right, sum, columns));
  std::vector<std::string> outcomes;
  RecognizeMatMul(graph);
  backend.Lower(graph, [&](Origin, std::string_view outcome) { outcomes.emplace_back(outcome); });
  EXPECT_EQ(Verify(graph), absl::OkStatus());
  return outcomes;
}

TEST(Lower, PacksTheWeightsAndCallsTheRoutine) {
  constexpr std::string_view kBefore = R"(
    graph(x: f32[n, 8]) {
      w: f32[8, 64] = const
      y: f32[n, 64] = sum(k < 8: x[i0, k] * w[k, i1])
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f32[n, 8]) {
      w: f32[8, 64] = const
      panels: f32[1, 4, 8, 16] = w[i2, 16*i1 + i3]
      rows: f32[1, n, 8] = x[i1, i2]
      let work = saturating_multiply(saturating_multiply(saturating_multiply(n, 2), 64), 8)
      product: f32[1, n, 64] = call() "matmul" flops work {
        batches = size 1; rows = size n; depth = size 8
        a = matrices rows batches 1 stride 8 at 0
        products = size 1
        product_columns = size 64
        product_packed_b = buffer panels
        product_epilogue = hook [1, n, 64] into product = tile
        product_zero_points_first = buffer none
        product_zero_points_stride = size 0
        product_zero_points_column_sums = buffer none
        product_balance_is_safe = buffer none
        product_balance_depth_scales = buffer none
        product_balance_depth_reciprocals = buffer none
        product_balance_column_scales = buffer none
        product_balance_column_reciprocals = buffer none
      }
      y: f32[n, 64] = product[0, i0, i1]
      return y
    })";
  EXPECT_THAT(After(LowerForCpu, kBefore), IsGraph(kAfter));
}

TEST(Lower, ChoosesTheTileByTypesAndPrecision) {
  const auto own = NewCpuBackend(Precision::kFloat32);
  EXPECT_THAT(Explained(*own, "f32", "f16", "f32"), ElementsAre("matmul_f32_f16"));
  EXPECT_THAT(Explained(*own, "bf16", "bf16", "f32"), ElementsAre("matmul_f32_bf16"));
  EXPECT_THAT(Explained(*own, "f32", "u8", "f32"), ElementsAre("matmul_f32_i8"));
  EXPECT_THAT(Explained(*own, "i8", "u8", "i32"), ElementsAre("matmul_u8_i8"));
  EXPECT_THAT(Explained(*own, "i8", "i8", "f32"), ElementsAre("matmul_u8_i8"));
  EXPECT_THAT(Explained(*own, "f64", "f64", "f64"), ElementsAre("wide_matmul"));
  const auto halved = NewCpuBackend(Precision::kBFloat16);
  EXPECT_THAT(Explained(*halved, "f32", "f32", "f32"), ElementsAre("matmul_i16_i16"));
  EXPECT_THAT(Explained(*halved, "f32", "f32", "f32", 8), ElementsAre("matmul_f32_bf16"));
  const auto bytes = NewCpuBackend(Precision::kInt8);
  EXPECT_THAT(Explained(*bytes, "f32", "f32", "f32"), ElementsAre("matmul_u8_i8"));
  EXPECT_THAT(Explained(*bytes, "f32", "f32", "f32", 8), ElementsAre("matmul"));
  const auto nibbles = NewCpuBackend(Precision::kInt4);
  EXPECT_THAT(Explained(*nibbles, "f32", "f32", "f32"), ElementsAre("block_matmul_i8_u4"));
  EXPECT_THAT(Explained(*nibbles, "i8", "u8", "i32"), ElementsAre("matmul_u8_i8"));
  EXPECT_THAT(Explained(*NewCudaBackend(Precision::kFloat32), "i8", "i8", "i32"),
              ElementsAre("cublas"));
}

TEST(Lower, SaysWhyThereIsNoRoutine) {
  const auto cpu = NewCpuBackend(Precision::kFloat32);
  EXPECT_THAT(Explained(*cpu, "i64", "i64", "i64"),
              ElementsAre(HasSubstr("no tile multiplies int64")));
  EXPECT_THAT(Explained(*cpu, "f32", "f32", "f32", 2), ElementsAre(HasSubstr("only 2 columns")));
}

TEST(Lower, LeavesTheDefinitionAndItsChecks) {
  constexpr std::string_view kBefore = R"(
    graph(x: f64[n]) {
      y: f64[n] = composite softmax(input = x) {
        require n < 9, "too long"
        inner: f64[n] = -x[i0]
        yield inner
      }
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(x: f64[n]) {
      require n < 9, "too long"
      y: f64[n] = -x[i0]
      return y
    })";
  EXPECT_THAT(After(LowerForCpu, kBefore), IsGraph(kAfter));
}

TEST(Lower, CallsTheRoutineForASort) {
  constexpr std::string_view kBefore = R"(
    graph(keys: i64[n, m]) {
      y: i64[n, min(m, 3)] = sort(keys)
      return y
    })";
  constexpr std::string_view kAfter = R"(
    graph(keys: i64[n, m]) {
      y: i64[n, min(m, 3)], workspace: i64[n, m, 2] = call() "sort" flops 0 {
        rows = size n; length = size m; count = size min(m, 3)
        keys = buffer keys; positions = buffer y; workspace = buffer workspace
      }
      return y
    })";
  EXPECT_THAT(After(LowerForCpu, kBefore), IsGraph(kAfter));
}

}  // namespace
}  // namespace limber
