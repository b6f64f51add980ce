#include "compiler/import/onnx/operators/ml_scores.h"

#include <numbers>

#include "compiler/import/onnx/operators/ml_arguments.h"
#include "compiler/ir/strings.h"
#include "compiler/ops/activation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/reduce.h"
#include "compiler/ops/table.h"

namespace limber::onnx_import {
namespace {

// By Winitzki's approximation of the inverse of erf, which is what the format's runtimes compute.
Expr Probit(Expr probability) {
  constexpr float kShape = 0.147F;
  const Expr x = 2 * probability - 1;
  const Expr log = Log((1 - x) * (1 + x));
  const Expr middle = 2 / (std::numbers::pi_v<float> * kShape) + log / 2;
  const Expr size = Sqrt(Sqrt(middle * middle - log * (1 / kShape)) - middle);
  return Select(x < 0, -size, size) * std::numbers::sqrt2;
}

// A softmax in which scores of zero take no part.
Value SoftmaxOfNonZeros(Builder& op, Value scores) {
  const Value weights =
      Map(op, scores, ReduceAxes(op, scores, {1}, Op::kMaximum), [](Expr score, Expr greatest) {
        return Select(Abs(score) <= 1e-7, 0, Exp(score - greatest));
      });
  return Map(op, weights, ReduceAxes(op, weights, {1}, Op::kAdd), std::divides());
}

}  // namespace

PostTransform PostTransformOf(OnnxNode& node) {
  return node.Choice<PostTransform>("post_transform",
                                    {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
}

Value Transformed(Builder& op, Value scores, PostTransform transform) {
  using enum PostTransform;
  if (transform == kProbit) return Map(op, scores, Probit);
  if (transform == kNone || scores.dim(1) == 1) return scores;
  if (transform == kLogistic) return Map(op, scores, Sigmoid);
  return transform == kSoftmax ? Softmax(op, scores, 1) : SoftmaxOfNonZeros(op, scores);
}

Value BothClasses(Builder& op, Value score, Opposite opposite, PostTransform transform) {
  using enum PostTransform;
  const bool negates = opposite == Opposite::kNegative || transform == kLogistic;
  const Value both = op.Generate(score.dtype(), {score.dim(0), 2}, [&](const Index& at) {
    const Expr second = score[{at[0], 0}];
    return Select(Eq(at[1], 1), second, negates ? -second : 1 - second);
  });
  return transform == kLogistic || transform == kProbit ? Transformed(op, both, transform) : both;
}

Value ClassLabels(OnnxNode& node, std::string_view integer_name) {
  const Value labels = GetOneList(node, {std::string(integer_name), "classlabels_strings"});
  Expect(labels.dtype() == DType::kInt64 || labels.dtype() == DType::kString,
         "expected class labels that are integers or strings, got ", labels.type());
  return labels;
}

Value NumberedLabels(Value labels) {
  if (labels.dtype() == DType::kString) return StringConstant({2}, {"0", "1"});
  return List<int64_t>({0, 1});
}

Value BestLabels(Builder& op, Value scores, Value labels) {
  const Value best = ArgExtreme(op, scores, 1, Op::kMaximum);
  return op.Generate(labels.dtype(), {scores.dim(0)},
                     [&](const Index& at) { return labels[{best[{at[0], 0}]}]; });
}

Value BinaryLabels(Builder& op, Dim rows, Value labels, absl::FunctionRef<Expr(Expr)> is_second) {
  return op.Generate(labels.dtype(), {rows}, [&](const Index& at) {
    return Select(is_second(at[0]), labels[{1}], labels[{0}]);
  });
}

}  // namespace limber::onnx_import
