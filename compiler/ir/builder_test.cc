#include "compiler/ir/builder.h"

#include "compiler/text/printer.h"
#include "compiler/text/test_matchers.h"
#include "gmock/gmock.h"

namespace limber {
namespace {

using enum DType;

class BuilderTest : public testing::Test {
 protected:
  Value Input(DType dtype, const Shape& shape) {
    return graph.body.parameters.emplace_back(Type{dtype, shape});
  }

  Value Longer(Value x) {
    return op.Generate(x.dtype(), {x.dim(0) + 1, x.dim(1)},
                       [&](const Index& at) { return If(at[0] < x.dim(0), x[at], 0); });
  }

  const Dim n = Dim::Symbol("n");
  Graph graph;
  Builder op{graph.body};
};

TEST_F(BuilderTest, ACopyIsItsSource) {
  const Value x = Input(kFloat32, {n, 3});
  EXPECT_EQ(op.Generate(kFloat32, x.shape(), [&](const Index& at) { return x[at]; }), x);
}

TEST_F(BuilderTest, ArithmeticOnShapesStaysSymbolic) {
  const Value shape =
      op.Generate(kInt64, {2}, [&](const Index& at) { return Select(Eq(at[0], 0), n, 3); });
  const Value doubled = op.Generate(kInt64, {2}, [&](const Index& at) { return shape[at] * 2; });
  EXPECT_EQ(op.SizesOf(doubled), (Shape{2 * n, 6}));
}

TEST_F(BuilderTest, ASizeIsReadFromDataOnce) {
  const Value count = Input(kInt32, {});
  EXPECT_EQ(op.SizeOf(count[{}]), op.SizeOf(count[{}]));
  EXPECT_THAT(Print(graph), IsGraph(R"(graph(count: i32[]) {
    wide: i64[] = i64(count[])
    read size{..} = scalar(wide)
    return
  })"));
}

TEST_F(BuilderTest, ARequirementIsSettledNowIfItCanBe) {
  op.Require(n >= 0, "proved");
  EXPECT_TRUE(graph.body.nodes.empty());
  EXPECT_THROW(op.Require(n < 0, "refuted"), ModelError);
  auto refuted = [&] {
    op.Require(n < 0, "refuted, but perhaps never reached");
    return Values{};
  };
  EXPECT_NO_THROW(op.If(n > 3, refuted, [] { return Values{}; }));
}

TEST_F(BuilderTest, ASizeThatBranchesDisagreeOnIsANewSymbol) {
  const Value x = Input(kFloat32, {n, 3});
  const Value y = op.If(n > 3, [&] { return Values{Longer(x)}; }, [&] { return Values{x}; })[0];
  EXPECT_EQ(y.dim(0).kind(), Dim::Kind::kSymbol);
  EXPECT_NE(y.dim(0), n);
  EXPECT_EQ(y.dim(1), 3);
}

TEST_F(BuilderTest, ALoopFindsWhichSizesVary) {
  const Value x = Input(kFloat32, {n, 3});
  graph.body.results = op.Loop(n, {x, x}, [&](Dim, const Values& carried) {
    return Builder::LoopStep{{Longer(carried[0]), carried[1]}};
  });
  EXPECT_THAT(Print(graph), IsGraph(R"(graph(x: f32[n, 3]) {
    y: f32[m, 3], z: f32[n, 3] = loop(x, x) for trip < n carrying (a: f32[p, 3], b: f32[n, 3]) {
      longer: f32[p + 1, 3] = i0 < p ? a[i0, i1] : 0
      yield longer, b
    }
    return y, z
  })"));
}

}  // namespace
}  // namespace limber
