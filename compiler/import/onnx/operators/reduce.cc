#include "compiler/ops/reduce.h"

#include <algorithm>

#include "compiler/import/onnx/node.h"
#include "compiler/import/onnx/operators/arguments.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/loss.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/scan.h"

namespace limber::onnx_import {
namespace {

// Other runtimes let a reduction name an axis twice.
Shape WithoutRepeats(const Shape& axes, int rank) {
  Shape distinct;
  for (Dim axis : axes) {
    if (axis.constant()) axis = NormalizeAxis(axis.constant_term(), rank);
    if (std::ranges::count(distinct, axis) == 0) distinct.push_back(axis);
  }
  return distinct;
}

template <Statistic kStatistic>
Outputs AdaptReduce(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const int input_since = kStatistic == Statistic::kSum ? 13 : 18;
  Shape axes =
      WithoutRepeats(FindSizes(op, node, "axes", 1, input_since).value_or(Shape()), x.rank());
  if (!node.Flag("noop_with_empty_axes") && axes.empty()) axes = FirstAxes(x.rank());
  return Summarize(op, x, kStatistic, axes, node.Flag("keepdims", true));
}

template <Op kExtreme>
Outputs AdaptArgExtreme(Builder& op, OnnxNode& node) {
  const int64_t axis = node.Int("axis", 0);
  const Value found = ArgExtreme(op, node.input(0), axis, kExtreme, node.Flag("select_last_index"));
  return node.Flag("keepdims", true) ? found : Squeeze(op, found, {axis});
}

// Before opset 13, a row is all the axes from `axis` on.
template <Value (*kFunction)(Builder&, Value, int64_t)>
Outputs AdaptRowwise(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  if (node.opset() >= 13) return kFunction(op, x, node.Int("axis", -1));
  const int64_t axis = node.Int("axis", 1);
  const Shape rows = x.shape().Before(axis).Then({Product(x.shape().From(axis))});
  return Reshape(op, kFunction(op, Reshape(op, x, rows), -1), x.shape());
}

template <Op kCombine>
Outputs AdaptCumulative(Builder& op, OnnxNode& node) {
  const Dim axis = op.SizeOf(SoleElement(op, node.input(1), "the axis"));
  return Accumulate(op, node.input(0), axis, kCombine,
                    {.exclusive = node.Flag("exclusive"), .reverse = node.Flag("reverse")});
}

LossOptions OptionsOfLoss(OnnxNode& node) {
  return {.weights = node.optional_input(2),
          .ignored_label = node.Find<int64_t>("ignore_index"),
          .reduction = node.Choice<LossReduction>("reduction", {"mean", "sum", "none"})};
}

Outputs AdaptNegativeLogLikelihoodLoss(Builder& op, OnnxNode& node) {
  return NegativeLogLikelihood(op, node.input(0), node.input(1), OptionsOfLoss(node));
}

Outputs AdaptSoftmaxCrossEntropyLoss(Builder& op, OnnxNode& node) {
  const Value log_probabilities = LogSoftmax(op, node.input(0), 1);
  return {NegativeLogLikelihood(op, log_probabilities, node.input(1), OptionsOfLoss(node)),
          log_probabilities};
}

constexpr OnnxOperator kOperators[] = {
    {"ArgMax", 1, AdaptArgExtreme<Op::kMaximum>},
    {"ArgMin", 1, AdaptArgExtreme<Op::kMinimum>},
    {"CumProd", 2, AdaptCumulative<Op::kMultiply>},
    {"CumSum", 2, AdaptCumulative<Op::kAdd>},
    {"Hardmax", 1, AdaptRowwise<Hardmax>},
    {"LogSoftmax", 1, AdaptRowwise<LogSoftmax>},
    {"NegativeLogLikelihoodLoss", 3, AdaptNegativeLogLikelihoodLoss},
    {"ReduceL1", 2, AdaptReduce<Statistic::kL1Norm>},
    {"ReduceL2", 2, AdaptReduce<Statistic::kL2Norm>},
    {"ReduceLogSum", 2, AdaptReduce<Statistic::kLogSum>},
    {"ReduceLogSumExp", 2, AdaptReduce<Statistic::kLogSumExp>},
    {"ReduceMax", 2, AdaptReduce<Statistic::kMaximum>},
    {"ReduceMean", 2, AdaptReduce<Statistic::kMean>},
    {"ReduceMin", 2, AdaptReduce<Statistic::kMinimum>},
    {"ReduceProd", 2, AdaptReduce<Statistic::kProduct>},
    {"ReduceSum", 2, AdaptReduce<Statistic::kSum>},
    {"ReduceSumSquare", 2, AdaptReduce<Statistic::kSumOfSquares>},
    {"Softmax", 1, AdaptRowwise<Softmax>},
    {"SoftmaxCrossEntropyLoss", 3, AdaptSoftmaxCrossEntropyLoss},
};

const OnnxFamily kFamily("Reductions and losses", kOperators);

}  // namespace
}  // namespace limber::onnx_import
