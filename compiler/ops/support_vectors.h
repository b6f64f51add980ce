#pragma once

#include <cstdint>
#include <vector>

#include "compiler/ir/builder.h"

// Support vector machines, as libsvm defines them. Pairs of classes are in the order (0, 1),
// (0, 2), ... (1, 2), ...
namespace limber {

// [rows of a, rows of b]
Value SquaredDistances(Builder& op, Value a, Value b);

struct SvmKernel {
  enum class Kind : uint8_t { kLinear, kPolynomial, kRadial, kSigmoid };

  Kind kind = Kind::kLinear;
  float gamma = 0;
  float offset = 0;
  float degree = 0;
};

// [rows, vectors]
Value KernelValues(Builder& op, Value rows, Value vectors, const SvmKernel& kernel);

// [rows, pairs], positive where a pair's first class wins. The vectors are in the order of their
// classes, and `coefficients` is [classes - 1, vectors].
Value PairwiseDecisions(Builder& op, Value kernel_values, const std::vector<int64_t>& class_sizes,
                        Value coefficients, Value intercepts);

// [rows, classes]: how many pairs each class wins.
Value CountVotes(Builder& op, Value decisions, int64_t classes);

// [rows, classes]: Platt's sigmoid of each decision, coupled by the second method of Wu, Lin and
// Weng.
Value ClassProbabilities(Builder& op, Value decisions, int64_t classes, Value slopes,
                         Value offsets);

}  // namespace limber
