#include "compiler/ir/builder.h"
#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

// The type in which a constant is stored that is `odd_one` among ones.
DType StoredType(float odd_one, int64_t count = 4096) {
  std::vector<Scalar> elements(count, Scalar::FromReal(DType::kFloat32, 1));
  elements.back() = Scalar::FromReal(DType::kFloat32, odd_one);
  const Value constant = Value::Constant(DType::kFloat32, {count}, elements);
  Graph graph;
  graph.body.results = {Builder(graph.body).Materialize({count}, -constant[LoopIndex({count})])};
  NarrowConstants(graph);
  EXPECT_EQ(Verify(graph), absl::OkStatus());
  const Value stored = Uses(graph.body.nodes.front())[0];
  EXPECT_EQ(Widen(stored[{count - 1}]), constant[{count - 1}]);
  return stored.dtype();
}

TEST(NarrowConstants, NeverLosesABit) {
  EXPECT_EQ(StoredType(-0x1.02p100), DType::kBFloat16);
  EXPECT_EQ(StoredType(-0x1.004p0), DType::kFloat16);
  EXPECT_EQ(StoredType(65504), DType::kFloat16);
  EXPECT_EQ(StoredType(0x3ffp-24), DType::kFloat16);
  EXPECT_EQ(StoredType(0x3ffp-25), DType::kFloat32);
  EXPECT_EQ(StoredType(0x1.004p16), DType::kFloat32);
  EXPECT_EQ(StoredType(0x1.004p-60), DType::kFloat32);
  EXPECT_EQ(StoredType(0x1.002p0), DType::kFloat32);
  EXPECT_EQ(StoredType(1, /*count=*/100), DType::kFloat32);
}

}  // namespace
}  // namespace limber
