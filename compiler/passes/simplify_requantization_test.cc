#include "compiler/ir/builder.h"
#include "compiler/ir/nearest_level.h"
#include "compiler/passes/test_passes.h"

namespace limber {
namespace {

Expr Simplified(Expr element) {
  Graph graph;
  const Value result = Builder(graph.body).Materialize({}, element);
  SimplifyRequantization(graph);
  return *ElementOf(result);
}

Expr Quantized(Expr x) { return NearestLevel{DType::kUInt8, x, 7}.Stored(); }

TEST(SimplifyRequantization, MultipliesOnlyIntegerSumsByAReciprocal) {
  const Expr sum = Cast(DType::kFloat32, Bitcast(DType::kInt32, TileElement()));
  EXPECT_EQ(Simplified(Quantized((sum * 3 + 1) / 8)), Quantized(MultiplyAdd(sum, 3, 1) * 0.125));
  for (Expr exact : {Quantized(TileElement() / 49), Quantized(Floor(sum / 49)), sum / 49})
    EXPECT_EQ(Simplified(exact), exact);
}

TEST(SimplifyRequantization, SkipsARoundTripWithTheSameZeroPoint) {
  const NearestLevel level = {DType::kUInt8, TileElement(), 7};
  auto dequantized = [&](int zero_point) {
    return Cast(DType::kFloat32, Cast(DType::kInt32, level.Stored()) - zero_point);
  };
  EXPECT_EQ(Simplified(dequantized(7)), level.Centered());
  EXPECT_EQ(Simplified(dequantized(8)), dequantized(8));
}

}  // namespace
}  // namespace limber
