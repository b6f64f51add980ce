#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/rewrite.h"
#include "tests/property/random_graph.h"

namespace limber {
namespace {

using Sizes = std::vector<int64_t>;
using SizeTable = absl::flat_hash_map<Dim, int64_t>;

constexpr int kMixedRuns = 5;

// In elements and terms that the evaluator computes.
constexpr double kSmallWork = 3e4;
constexpr double kLargeWork = 6e5;

SizeTable TableOf(const RandomGraph& graph, const Sizes& sizes) {
  SizeTable table;
  for (size_t i = 0; i < sizes.size(); ++i) table[graph.free_sizes[i]] = sizes[i];
  return table;
}

int64_t ValueOf(Dim size, const SizeTable& table, int64_t unknown = 0) {
  auto value_of = [&](Dim symbol) { return table.contains(symbol) ? table.at(symbol) : unknown; };
  return Evaluate(size, value_of).value_or(Range::kHighest);
}

// A rough count, which takes any size from data to be the greatest of the others.
double Work(RandomGraph& graph, const Sizes& sizes) {
  SizeTable table = TableOf(graph, sizes);
  for (const TiedSize& tied : graph.tied_sizes) table[tied.symbol] = ValueOf(tied.size, table);
  auto count = [&](Dim size) {
    return static_cast<double>(std::max<int64_t>(ValueOf(size, table, std::ranges::max(sizes)), 1));
  };
  double work = 0;
  ForEachNode(graph.graph.body, [&](Node& node) {
    double terms = 1;
    ForEachExpr(node, [&](Expr expr) {
      ForEachPart(expr, [&](Expr part) {
        if (part.op() == Op::kReduce) terms *= count(part.variable().extent());
      });
    });
    for (Value result : node.results) {
      double elements = terms;
      for (Dim size : result.type().shape) elements *= count(size);
      work += elements;
    }
  });
  return work;
}

Sizes Shrunk(RandomGraph& graph, Sizes sizes, double budget, Random& random) {
  while (std::ranges::max(sizes) > 2 && Work(graph, sizes) > budget) {
    int64_t& size = sizes[random.Below(std::ssize(sizes))];
    size = size > 64 ? size * 3 / 4 : (size + 1) / 2;
  }
  return sizes;
}

Scalar MakeIndex(DType dtype, int64_t limit, bool may_be_bad, Random& random) {
  if (may_be_bad && random.OneIn(4)) {
    return random.OneOf({Scalar::FromInteger(dtype, limit), Scalar::FromInteger(dtype, -limit - 1),
                         Lowest(dtype), Highest(dtype)});
  }
  return Scalar::FromInteger(dtype, limit == 0 ? 0 : random.Between(-limit / 2, limit - 1));
}

}  // namespace

std::vector<Sizes> ChooseSizes(RandomGraph& graph, Random& random, bool with_large) {
  const size_t count = graph.free_sizes.size();
  std::vector<Sizes> runs;
  for (int run = 0; run < kMixedRuns; ++run) {
    Sizes sizes(count);
    for (int64_t& size : sizes) size = random.OneOf({1, 2, 3, 5, 7, 8, 9, 16, 17, 33, 65});
    sizes = Shrunk(graph, sizes, kSmallWork, random);
    if (run == 1) sizes[random.Below(std::ssize(sizes))] = 0;
    if (run == 2) sizes[random.Below(std::ssize(sizes))] = 1;
    runs.push_back(sizes);
  }
  runs.insert(runs.begin() + 1, {Sizes(count, 0), Sizes(count, 1)});
  if (with_large) {
    Sizes sizes(count);
    for (int64_t& size : sizes) size = random.OneOf({3, 130, 1100, 40'000});
    runs.insert(runs.end() - 1, Shrunk(graph, sizes, kLargeWork, random));
  }
  return runs;
}

std::vector<OwnedValue> MakeInputs(const RandomGraph& graph, const Sizes& sizes, Random& random) {
  const bool has_edge_values = random.OneIn(5);
  const bool may_be_bad = random.OneIn(12);
  SizeTable table = TableOf(graph, sizes);
  for (const TiedSize& tied : graph.tied_sizes) {
    const int64_t size = tied.broadcasts && random.OneIn(2) ? 1 : ValueOf(tied.size, table);
    table[tied.symbol] = size + (may_be_bad && random.OneIn(3) ? 2 : 0);
  }

  std::vector<OwnedValue> inputs;
  for (Value parameter : graph.graph.body.parameters) {
    const DType dtype = parameter.dtype();
    const std::optional<Dim> limit = graph.index_limits[inputs.size()];
    Sizes shape;
    for (Dim size : parameter.shape()) shape.push_back(ValueOf(size, table));
    const Tensor tensor = *Tensor::Allocate(dtype, shape);
    const int64_t index_limit = ValueOf(limit.value_or(0), table);
    for (int64_t offset = 0; offset < tensor.byte_size(); offset += ByteSize(dtype)) {
      Scalar element = random.Modest(dtype);
      if (has_edge_values && random.OneIn(8)) element = random.OneOf(EdgeValues(dtype));
      if (limit) element = MakeIndex(dtype, index_limit, may_be_bad, random);
      element.Write(static_cast<std::byte*>(tensor.data()) + offset);
    }
    inputs.emplace_back(tensor);
  }
  return inputs;
}

}  // namespace limber
