#include "compiler/ir/verifier.h"

#include "compiler/ir/index_map.h"
#include "compiler/text/test_matchers.h"

namespace limber {
namespace {

using testing::HasSubstr;

// The verdict on a valid graph after `damage`.
std::string Verdict(absl::FunctionRef<void(Block&)> damage) {
  Graph graph = GraphOf(R"(
    graph(x: f32[n]) {
      a: f32[n] = -x[i0]
      y: f32[n] = if n > 1 {
        inner: f32[n] = a[i0] * 2
        yield inner
      } else {
        yield a
      }
      return y
    })");
  damage(graph.body);
  return std::string(Verify(graph).message());
}

Expr& FirstElement(Block& body) { return body.nodes.front().As<primitive::Generate>()->element; }

TEST(Verify, PassesAValidGraph) {
  EXPECT_EQ(Verdict([](Block&) {}), "");
}

TEST(Verify, FindsValuesOutOfOrderOrScope) {
  EXPECT_THAT(Verdict([](Block& body) { body.nodes.reverse(); }), HasSubstr("not defined"));
  EXPECT_THAT(Verdict([](Block& body) { body.results = body.nodes.back().regions[0].results; }),
              HasSubstr("not defined"));
  EXPECT_THAT(Verdict([](Block& body) { body.results[0].set_producer(nullptr); }),
              HasSubstr("producer"));
}

TEST(Verify, FindsElementsThatDoNotFit) {
  EXPECT_THAT(Verdict([](Block& body) { FirstElement(body) = Cast(DType::kInt8, 1); }),
              HasSubstr("int8 is stored in float32"));
  EXPECT_THAT(Verdict([](Block& body) { FirstElement(body) = body.parameters[0][LoopIndex({7})]; }),
              HasSubstr("loop variable"));
  EXPECT_THAT(Verdict([](Block& body) { FirstElement(body) = TileElement(); }),
              HasSubstr("outside a hook"));
}

}  // namespace
}  // namespace limber
