#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/ir/graph.h"
#include "tests/property/random.h"
#include "vm/tensor.h"

namespace limber {

// An axis of an input whose size must agree with others, which only the run can check.
struct TiedSize {
  Dim symbol;
  Dim size;  // over the free sizes
  bool broadcasts;
};

struct RandomGraph {
  Graph graph;
  Shape free_sizes;
  std::vector<TiedSize> tied_sizes;
  // For each input that holds indices, the size that they should be below.
  std::vector<std::optional<Dim>> index_limits;
};

// A graph of a few steps, each of which is an operator or a layer such as models have.
RandomGraph MakeRandomGraph(uint64_t seed);

// Values for the free sizes: all 0, all 1, mixes around the widths of vectors and, if `with_large`,
// enough for several threads. None takes the evaluator more than a moment.
std::vector<std::vector<int64_t>> ChooseSizes(RandomGraph& graph, Random& random, bool with_large);

// Inputs of those sizes. Now and then they hold edge values, a bad index or a size that disagrees.
std::vector<OwnedValue> MakeInputs(const RandomGraph& graph, const std::vector<int64_t>& sizes,
                                   Random& random);

}  // namespace limber
