#pragma once

#include <cstdint>
#include <vector>

#include "compiler/ir/builder.h"

namespace limber {

// A node is the number of a split, or ~n for leaf n. It may have several parents. The importer sees
// to it that each node, set and target that is named exists.
struct DecisionTrees {
  // How a feature is compared with a split's value. NaN passes none but kUnequal.
  enum class Test : uint8_t { kAtMost, kLess, kAtLeast, kGreater, kEqual, kUnequal, kMember };

  struct Split {
    Test test;
    bool nan_passes;  // whatever the test
    int32_t feature;
    int32_t if_true;
    int32_t if_false;
    int32_t set;  // for kMember
    double value;
  };

  struct Weight {
    int32_t leaf;
    int32_t target;
    double value;
  };

  std::vector<int32_t> roots;
  std::vector<Split> splits;
  std::vector<std::vector<double>> sets;
  int32_t leaf_count = 0;
  std::vector<Weight> weights;
  int32_t target_count = 0;
};

enum class Aggregate : uint8_t { kAverage, kSum, kMinimum, kMaximum };

// [rows, targets] in float32 or float64: the weights in the leaves that each row reaches, combined
// for each target, or 0 where there are none. Rows of float64 are compared as they are, and all
// others as float32. Refuses a cycle.
Value EvaluateTrees(Builder& op, Value rows, const DecisionTrees& trees, Aggregate aggregate,
                    DType dtype);

// [rows, targets]: whether any leaf that the row reaches has a weight for the target.
Value TargetsReached(Builder& op, Value rows, const DecisionTrees& trees);

}  // namespace limber
