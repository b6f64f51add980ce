#include <string>

#include "compiler/ir/builder.h"
#include "compiler/text/parser.h"
#include "compiler/text/printer.h"
#include "compiler/text/test_matchers.h"
#include "gmock/gmock.h"

namespace limber {
namespace {

using testing::HasSubstr;
using testing::Not;

void ExpectRoundTrip(std::string_view text) {
  text.remove_prefix(1);
  EXPECT_EQ(Print(GraphOf(text)), text);
}

std::string ErrorOf(std::string_view text) {
  return std::string(ParseGraph(text).status().message());
}

TEST(RoundTrip, Expressions) {
  ExpectRoundTrip(R"(
graph(x: f32[n, 3], 'odd name': i32[m{1..512}], 'i0': f16[]) {
  c0: f32[3] = const {1.0, -0.0, -inf}
  v0: f32[n] = {
    let k0 < 3
    let t0 = x[i0, k0] - c0[k0]
    sqrt(sum(k0 < 3: t0 * t0)) / (f32('i0'[]) + 0.1)
  }
  v1: f32[n + 2] = i0 >= 1 && i0 < n + 1 ? v0[i0 - 1] : nan
  v2: i32[m] = divide(~'odd name'[i0], 3) << (i32(i0) & 7)
  v3: f32[m] = {
    let t0 = i64(v2[i0])
    0 <= t0 && t0 < n ? -exp(v0[t0]) : fault(f32, "index ", t0, " is not below ", n)
  }
  v4: f32[3*n] = x[i0/3, i0%3]
  v5: u32[] = bitcast(u32, greatest(k0 < m: max(v3[k0], 1e-30)))
  v6: i64[n] = i64(i0 < 5)
  c1: u64[100] = const
  v7: bool[100] = c1[i0] == 18446744073709551615
  v8: f16[broadcast(n, m)] = f16(1.5)
  return v1 as y, v4 as 'a/b', v5 as z
}
)");
}

TEST(RoundTrip, EveryOtherPrimitive) {
  ExpectRoundTrip(R"(
graph(x: f32[n, 4], keys: i64[n, 4], count: i64[], maybe: optional f32[?]) {
  require 0 < n, "expected rows, got ", n
  read d{..} = scalar(count)
  read here{0..1} = presence(maybe)
  v0: f32[n, 4] = update(x) over [n, 3] v0[i0, i1 + 1] = v0[i0, i1] + x[i0, i1 + 1] if i0 < d
  v1: i64[n, 2] = sort(keys)
  v2: f32[m] = if bool(here) {
    v3: f32[p] = alias(maybe)
    yield v3
  } else {
    v4: f32[4*n] = alias(x)
    yield v4
  }
  v5: sequence f32[none] = new_sequence()
  v6: sequence f32[?] = loop(v5) for trip < d carrying (v7: sequence f32[?]) {
    v8: sequence f32[?] = insert(v7, v2) at trip
    read length = length(v8)
    yield v8 while length < 3
  }
  v9: sequence f32[?] = erase(v6) at 0
  v10: f32[q] = element(v9) at 0
  v11: f32[r] = concatenate(v9) axis 0
  v12: f32[s, t] = stack(v9) axis 1
  v13: optional f32[...] = nothing()
  v14: f32[n, 4] = composite convolution(input_values = x, input_is_constant = 1, strides = [n, 2]) {
    v15: f32[n, 4] = x[i0, i1] * 2.0
    yield v15
  }
  v16: f32[n, 4] = call() "matmul" flops 32*n {
    rows = size n
    b = buffer v14
    bias = buffer none
    a = matrices x batches n stride 4 at 4*i0
    epilogue = hook [1, n, 4] into v16 = tile + x[i1, i2]
  }
  return v16 as y
}
)");
}

TEST(Print, IsLinearInWhatIsShared) {
  Graph graph;
  Dim size = Dim::Symbol("n");
  const Value x = graph.body.parameters.emplace_back(Type{DType::kFloat32, {size}});
  for (int i = 0; i < 60; ++i) size = size / (size % 1000 + 2) + 7;
  Builder op(graph.body);
  graph.body.results = {op.Generate(DType::kFloat32, {size}, [&](const Index& at) {
    Expr element = x[at];
    for (int i = 0; i < 60; ++i) element = element * element;
    return element;
  })};
  const std::string text = Print(graph);
  EXPECT_LT(text.size(), 8000);
  EXPECT_THAT(text, IsGraph(text));
}

TEST(Print, KeepsOriginsAndNamesAsText) {
  Graph graph;
  graph.input_names = {"n"};
  const Dim n = Dim::Symbol("n");
  const Value x = graph.body.parameters.emplace_back(Type{DType::kInt8, {n, Dim::Symbol("n")}});
  Builder op(graph.body);
  op.set_origin(Origin("node 'a\nb'"));
  graph.body.results = {op.Generate(x.dtype(), x.shape(), [&](const Index& at) { return -x[at]; })};
  EXPECT_EQ(Print(graph), R"(graph(n: i8[n_1, n_2]) {
  v0: i8[n_1, n_2] = -n[i0, i1]  # node 'a\nb'
  return v0
}
)");
}

TEST(IsGraph, IgnoresOnlyNamesAndLayout) {
  const std::string text = "graph(x: f32[n]) { y: f32[n] = x[i0] + 1; return y as out }";
  EXPECT_THAT(text, IsGraph("graph(a: f32[m]) {\n b: f32[m] = (a[i0]) + 1.0 # b\n return b\n}"));
  EXPECT_THAT(text, Not(IsGraph("graph(x: f32[n]) { y: f32[n] = x[i0] + 2; return y }")));
}

TEST(ParseGraph, SaysWhatIsWrongAndWhere) {
  EXPECT_EQ(ErrorOf("graph(x: f32[n]) {\n y: f32[n] = z[i0]\n return y }"),
            "line 2: unknown name 'z'");
  EXPECT_THAT(ErrorOf("graph(x: f32[n]) { y: i32[n] = x[i0]; return y }"),
              HasSubstr("expected an element of int32[n], got float32"));
  EXPECT_THAT(ErrorOf("graph(x: f32[n]) { y: f32[n] = max(x[i0]); return y }"),
              HasSubstr("expected 2 operands"));
  EXPECT_THAT(ErrorOf("graph(x: f32[n]) { return x"), HasSubstr("expected '}', got 'the end'"));
  EXPECT_THAT(ErrorOf("graph('x: f32[n])"), HasSubstr("not closed"));
}

}  // namespace
}  // namespace limber
