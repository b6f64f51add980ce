// The random graphs are only a test of the compiler if they are valid, and their results are
// pinned.

#include "base/test_seeds.h"
#include "compiler/reference/evaluator.h"
#include "compiler/text/parser.h"
#include "compiler/text/printer.h"
#include "gmock/gmock.h"
#include "tests/property/random_graph.h"

namespace limber {
namespace {

using reference::Estimate;

bool IsPinned(const Estimate& element) {
  if (element.certainty != Estimate::Certainty::kBounded) return element.is_exact();
  return element.high - element.low <= 0.01 * std::max(std::abs(element.high), 0.1);
}

TEST(RandomGraphs, AreValidAndMostlyHaveOneAnswer) {
  double runs = 0;
  double answered = 0;
  double outputs = 0;
  double pinned = 0;
  for (uint64_t seed : TestSeeds(200)) {
    RandomGraph graph = MakeRandomGraph(seed);
    Random random(seed);
    for (const std::vector<int64_t>& sizes : ChooseSizes(graph, random, /*with_large=*/false)) {
      const auto results = reference::Evaluate(graph.graph, MakeInputs(graph, sizes, random));
      ++runs;
      if (absl::IsInvalidArgument(results.status())) continue;
      if (absl::IsFailedPrecondition(results.status())) continue;
      ASSERT_TRUE(results.ok()) << "seed " << seed << ": " << results.status() << "\n"
                                << Print(graph.graph);
      ++answered;
      for (const reference::Datum& result : *results) {
        const auto* array = std::get_if<reference::SharedArray>(&result);
        if (array == nullptr || (*array)->elements.empty()) continue;
        ++outputs;
        pinned += static_cast<double>(std::ranges::count_if((*array)->elements, IsPinned)) /
                  static_cast<double>((*array)->elements.size());
      }
    }
  }
  std::cout << answered / runs << " of runs have an answer, and " << pinned / outputs
            << " of an output is pinned to 1%\n";
  EXPECT_GT(answered / runs, 0.9);
  EXPECT_GT(pinned / outputs, 0.9);
}

TEST(RandomGraphs, KeepTheirMeaningAsText) {
  for (uint64_t seed : TestSeeds(200)) {
    RandomGraph graph = MakeRandomGraph(seed);
    const std::string text = Print(graph.graph);
    const absl::StatusOr<Graph> parsed = ParseGraph(text);
    ASSERT_TRUE(parsed.ok()) << parsed.status() << "\n" << text;
    if (text.find("= const\n") != std::string::npos) continue;  // Its elements are left out.

    Random random(seed);
    const auto inputs = MakeInputs(graph, ChooseSizes(graph, random, false)[0], random);
    const auto expected = reference::Evaluate(graph.graph, inputs);
    const auto actual = reference::Evaluate(*parsed, inputs);
    ASSERT_EQ(actual.status().code(), expected.status().code()) << text << Print(*parsed);
    for (size_t i = 0; expected.ok() && i < expected->size(); ++i) {
      const auto* array = std::get_if<reference::SharedArray>(&expected->at(i));
      if (array == nullptr) continue;
      auto admits = [](const Estimate& a, const Estimate& b) { return a.Admits(b.value); };
      ASSERT_TRUE(std::ranges::equal(
          (*array)->elements, std::get<reference::SharedArray>(actual->at(i))->elements, admits))
          << text << Print(*parsed);
    }
  }
}

}  // namespace
}  // namespace limber
