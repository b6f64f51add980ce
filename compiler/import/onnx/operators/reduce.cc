#include "compiler/ops/reduce.h"

#include "compiler/import/onnx/node.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/loss.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/scan.h"

namespace limber::onnx_import {
namespace {

template <Statistic kStatistic>
Outputs AdaptReduce(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const bool axes_are_input = node.opset() >= (kStatistic == Statistic::kSum ? 13 : 18);
  const Axes listed = axes_are_input ? Axes() : node.Ints("axes", {});
  PerAxis<Dim> axes(listed.begin(), listed.end());
  if (node.optional_input(1)) axes = op.SizesOf(node.input(1));
  if (!node.Flag("noop_with_empty_axes") && axes.empty()) {
    for (int axis = 0; axis < x.rank(); ++axis) axes.push_back(axis);
  }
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
