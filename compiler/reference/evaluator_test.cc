#include "compiler/reference/evaluator.h"

#include <cmath>

#include "absl/strings/str_join.h"
#include "compiler/text/test_matchers.h"
#include "gmock/gmock.h"

namespace limber::reference {
namespace {

using testing::StartsWith;

Tensor Floats(const std::vector<int64_t>& shape, const std::vector<float>& elements) {
  return *Tensor::CopyOf({DType::kFloat32, shape, elements.data()});
}
Tensor Floats(const std::vector<float>& elements) {
  return Floats({std::ssize(elements)}, elements);
}

Tensor Integers(const std::vector<int64_t>& shape, const std::vector<int64_t>& elements) {
  return *Tensor::CopyOf({DType::kInt64, shape, elements.data()});
}

// The first output, or the error, as text.
std::string Result(std::string_view graph, const std::vector<OwnedValue>& inputs) {
  const absl::StatusOr<std::vector<Datum>> outputs = Evaluate(GraphOf(graph), inputs);
  if (!outputs.ok()) return outputs.status().ToString();
  const Array& array = *std::get<SharedArray>(outputs->at(0));
  auto append = [](std::string* text, const Estimate& element) { *text += ToString(element); };
  return absl::StrCat(DescribeTensor(array.dtype, array.shape), " ",
                      absl::StrJoin(array.elements, " ", append));
}

TEST(Evaluate, ReadsOnlyTheTakenSideOfAnIf) {
  EXPECT_EQ(Result("graph(x: f32[n]) { y: f32[n + 1] = i0 < n ? 2 * x[i0] : -1; return y }",
                   {Floats({1, 2})}),
            "float32[3] 2 4 -1");
  EXPECT_EQ(Result("graph(x: f32[n]) { y: f32[n + 1] = select(i0 < n, x[i0], -1); return y }",
                   {Floats({1, 2})}),
            "OUT_OF_RANGE: index 2 is outside axis 0 of float32[2]");
}

TEST(Evaluate, ReportsBadInputsInTheirOwnWords) {
  constexpr std::string_view kGraph = R"(graph(x: f32[n], at: i64[]) {
    require n > 0, "got ", n, " rows"
    y: f32[] = at[] < n ? x[at[]] : fault(f32, "no row ", at[])
    return y
  })";
  EXPECT_EQ(Result(kGraph, {Floats({5, 6}), Integers({}, {1})}), "float32[] 6");
  EXPECT_EQ(Result(kGraph, {Floats({5, 6}), Integers({}, {2})}),
            "INVALID_ARGUMENT: the model: no row 2");
  EXPECT_EQ(Result(kGraph, {Floats({}), Integers({}, {0})}),
            "INVALID_ARGUMENT: the model: got 0 rows");
  EXPECT_THAT(Result(kGraph, {Floats({1, 1}, {5}), Integers({}, {0})}),
              StartsWith("INVALID_ARGUMENT: expected float32[n]"));
}

TEST(Evaluate, AnUpdateSeesItsOwnStores) {
  EXPECT_EQ(Result(R"(graph(x: f32[n]) {
    y: f32[n] = update(x) over [n] y[i0] = y[i0] + y[i0 - 1] if i0 > 0
    return y
  })",
                   {Floats({1, 2, 3})}),
            "float32[3] 1 3 6");
}

TEST(Evaluate, ASortKeepsTiesInOrder) {
  EXPECT_EQ(Result("graph(x: i64[n, 4]) { y: i64[n, 3] = sort(x); return y }",
                   {Integers({1, 4}, {7, -1, 7, 9})}),
            "int64[1, 3] 1 0 2");
}

TEST(Evaluate, ALoopBindsItsSizesOnEachTrip) {
  EXPECT_EQ(Result(R"(graph(x: f32[1, n]) {
    empty: sequence f32[none] = new_sequence()
    y: f32[1, m], all: sequence f32[1, ?] = loop(x, empty) for trip < 9 carrying (
        last: f32[1, p], parts: sequence f32[1, ?]) {
      longer: f32[1, p + 1] = i1 < p ? last[0, i1] : f32(trip)
      more: sequence f32[1, ?] = insert(parts, longer) at 0
      yield longer, more while p < 2
    }
    joined: f32[1, total] = concatenate(all) axis 1
    return joined
  })",
                   {Floats({1, 1}, {5})}),
            "float32[1, 5] 5 0 1 5 0");
}

TEST(Evaluate, ASumAdmitsAnyOrderButNoLostTerm) {
  const Graph graph = GraphOf("graph(x: f32[n]) { y: f32[] = sum(k < n: x[k]); return y }");
  const Datum sum = Evaluate(graph, {Floats({1e4F, 0.3F, -1e4F})})->at(0);
  EXPECT_TRUE(Compare(sum, Floats({}, {1e4F + 0.3F - 1e4F})).ok());
  EXPECT_TRUE(Compare(sum, Floats({}, {0.3F})).ok());
  EXPECT_FALSE(Compare(sum, Floats({}, {0})).ok());
}

TEST(Evaluate, OtherArithmeticAdmitsOneResult) {
  const Graph graph = GraphOf("graph(x: f32[n]) { y: f32[n] = 1 / x[i0]; return y }");
  const Datum inverse = Evaluate(graph, {Floats({3, NAN})})->at(0);
  EXPECT_TRUE(Compare(inverse, Floats({1 / 3.0F, -NAN})).ok());
  EXPECT_THAT(Compare(inverse, Floats({std::nextafter(1 / 3.0F, 0.0F), NAN})).message(),
              StartsWith("1 elements of float32[2] are wrong; at [0] expected 0.333333343"));
}

TEST(Evaluate, KnowsWhenRoundingDecides) {
  constexpr std::string_view kGraph =
      "graph(x: f32[n]) { y: i64[] = i64(sum(k < n: x[k])); return y }";
  EXPECT_EQ(Result(kGraph, {Floats({0.7F, 0.6F})}), "int64[] 1");
  EXPECT_EQ(Result(kGraph, {Floats({0.7F, 0.3F})}), "int64[] anything");
  EXPECT_THAT(Result("graph(x: f32[n]) { y: f32[] = x[i64(sum(k < n: x[k]))]; return y }",
                     {Floats({0.7F, 0.3F})}),
              StartsWith("FAILED_PRECONDITION"));
}

}  // namespace
}  // namespace limber::reference
