#include <algorithm>

#include "compiler/import/onnx/operators/ml_arguments.h"
#include "compiler/import/onnx/operators/ml_scores.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/support_vectors.h"
#include "compiler/ops/table.h"

namespace limber::onnx_import {
namespace {

Value FloatRows(Builder& op, OnnxNode& node) {
  return Convert(op, InputRows(op, node), DType::kFloat32);
}

Value MatrixAttribute(OnnxNode& node, std::string_view name, int64_t rows) {
  std::vector<float> elements = ListAttribute<float>(node, name);
  const int64_t count = std::ssize(elements);
  Expect(rows > 0 && count > 0 && count % rows == 0, "attribute '", name, "': expected ", rows,
         " rows of one length, got ", count, " elements");
  return Table({rows, count / rows}, std::move(elements));
}

// `intercepts` has one element, one for each score, or none.
Value LinearScores(Builder& op, OnnxNode& node, Value rows, int64_t count,
                   std::vector<float> intercepts) {
  const Value coefficients = MatrixAttribute(node, "coefficients", count);
  op.Require(Eq(rows.dim(1), coefficients.dim(1)), "expected rows of ", coefficients.dim(1),
             " features, got ", rows.shape());
  const Value addend = intercepts.empty() ? Value() : List(std::move(intercepts));
  return MatMulAdd(op, rows, Transpose(op, coefficients, {1, 0}), addend);
}

Outputs AdaptLinearRegressor(Builder& op, OnnxNode& node) {
  const int64_t targets = node.Int("targets", 1);
  const auto intercepts = ListAttribute<float>(node, "intercepts");
  if (!intercepts.empty()) ExpectLength("intercepts", intercepts.size(), targets);
  return Transformed(op, LinearScores(op, node, FloatRows(op, node), targets, intercepts),
                     PostTransformOf(node));
}

Outputs AdaptLinearClassifier(Builder& op, OnnxNode& node) {
  node.Flag("multi_class");  // says how it was trained
  const Value labels = ClassLabels(node, "classlabels_ints");
  const int64_t classes = labels.dim(0).constant_term();
  const PostTransform transform = PostTransformOf(node);
  const auto intercepts = ListAttribute<float>(node, "intercepts");
  const int64_t count = intercepts.empty() ? classes : std::ssize(intercepts);
  const Value scores = LinearScores(op, node, FloatRows(op, node), count, intercepts);
  if (count > 1) {
    ExpectLength("intercepts", count, classes);
    return {BestLabels(op, scores, labels), Transformed(op, scores, transform)};
  }
  auto is_positive = [&](Expr row) { return scores[{row, 0}] > 0; };
  if (classes == 2) {
    return {BinaryLabels(op, scores.dim(0), labels, is_positive),
            BothClasses(op, scores, Opposite::kComplement, transform)};
  }
  return {BinaryLabels(op, scores.dim(0), NumberedLabels(labels), is_positive),
          Transformed(op, scores, transform)};
}

SvmKernel KernelOf(OnnxNode& node) {
  const auto kind =
      node.Choice<SvmKernel::Kind>("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  const auto parameters = ListAttribute<float>(node, "kernel_params");
  if (parameters.empty()) return {kind};
  ExpectLength("kernel_params", parameters.size(), 3);
  return {kind, parameters[0], parameters[1], parameters[2]};
}

// Without support vectors a machine is linear, whatever its kernel, and has one intercept.
Value LinearMachine(Builder& op, OnnxNode& node, Value rows, int64_t count) {
  KernelOf(node);
  ListAttribute<float>(node, "support_vectors", 0);
  const auto intercepts = ListAttribute<float>(node, "rho");
  Expect(!intercepts.empty(), "attribute 'rho' is missing or empty");
  return LinearScores(op, node, rows, count, {intercepts[0]});
}

Value KernelValuesOf(Builder& op, OnnxNode& node, Value rows, int64_t vectors) {
  return KernelValues(op, rows, MatrixAttribute(node, "support_vectors", vectors), KernelOf(node));
}

Outputs AdaptSvmRegressor(Builder& op, OnnxNode& node) {
  PostTransformOf(node);  // which ONNX Runtime never applies
  const Value rows = FloatRows(op, node);
  const int64_t vectors = node.Int("n_supports", 0);
  const Value score = vectors == 0 ? LinearMachine(op, node, rows, 1)
                                   : LinearScores(op, node, KernelValuesOf(op, node, rows, vectors),
                                                  1, ListAttribute<float>(node, "rho", 1));
  if (!node.Flag("one_class")) return score;
  return Map(op, score, [](Expr x) { return Select(x > 0, Cast(x.dtype(), 1), -1); });
}

Outputs LinearSvmClassifier(Builder& op, OnnxNode& node, Value rows, Value labels) {
  const int64_t classes = labels.dim(0).constant_term();
  const Value scores = LinearMachine(op, node, rows, classes);
  const Value transformed = Transformed(op, scores, PostTransformOf(node));
  const size_t sigmoids = ListAttribute<float>(node, "prob_a").size();
  ListAttribute<float>(node, "prob_b", sigmoids);
  if (classes != 2 || sigmoids != 0) return {BestLabels(op, scores, labels), transformed};

  // In ONNX Runtime the second class also wins whenever either score is high enough.
  const bool is_probability = std::ranges::all_of(ListAttribute<float>(node, "coefficients"),
                                                  [](float weight) { return weight >= 0; });
  auto is_second = [&](Expr row) {
    const Expr best = Max(scores[{row, 0}], scores[{row, 1}]);
    return best > scores[{row, 0}] || (is_probability ? best >= 0.5 : best > 0);
  };
  return {BinaryLabels(op, rows.dim(0), labels, is_second), transformed};
}

Outputs AdaptSvmClassifier(Builder& op, OnnxNode& node) {
  const Value rows = FloatRows(op, node);
  const Value labels = ClassLabels(node, "classlabels_ints");
  const auto class_sizes = ListAttribute<int64_t>(node, "vectors_per_class");
  int64_t vectors = 0;
  for (const int64_t size : class_sizes) {
    Expect(size >= 0 && size <= INT32_MAX, "attribute 'vectors_per_class': expected counts, got ",
           size);
    vectors += size;
  }
  if (vectors == 0) return LinearSvmClassifier(op, node, rows, labels);

  const int64_t classes = labels.dim(0).constant_term();
  Expect(classes >= 2, "expected 2 or more class labels, got ", classes);
  ExpectLength("vectors_per_class", class_sizes.size(), classes);
  const int64_t pairs = classes * (classes - 1) / 2;
  const Value intercepts = List(ListAttribute<float>(node, "rho", pairs));
  const Value kernel_values = KernelValuesOf(op, node, rows, vectors);
  const Value coefficients = Table(
      {classes - 1, vectors}, ListAttribute<float>(node, "coefficients", (classes - 1) * vectors));
  const Value decisions =
      PairwiseDecisions(op, kernel_values, class_sizes, coefficients, intercepts);
  const Value winners = BestLabels(op, CountVotes(op, decisions, classes), labels);

  const PostTransform transform = PostTransformOf(node);
  const auto slopes = ListAttribute<float>(node, "prob_a");
  const auto offsets = ListAttribute<float>(node, "prob_b", slopes.size());
  if (!slopes.empty()) {
    ExpectLength("prob_a", slopes.size(), pairs);
    const Value probabilities =
        ClassProbabilities(op, decisions, classes, List(slopes), List(offsets));
    return {winners, Transformed(op, probabilities, transform)};
  }
  if (classes > 2) return {winners, Transformed(op, decisions, transform)};
  const Opposite opposite =
      transform == PostTransform::kNone ? Opposite::kNegative : Opposite::kComplement;
  return {winners, BothClasses(op, decisions, opposite, transform)};
}

Outputs AdaptCDist(Builder& op, OnnxNode& node) {
  const Value squares = SquaredDistances(op, node.input(0), node.input(1));
  return node.Choice("metric", {"sqeuclidean", "euclidean"}) == 0 ? squares
                                                                  : Map(op, squares, Sqrt);
}

constexpr OnnxOperator kOperators[] = {
    {"LinearClassifier", 1, AdaptLinearClassifier},
    {"LinearRegressor", 1, AdaptLinearRegressor},
    {"SVMClassifier", 1, AdaptSvmClassifier},
    {"SVMRegressor", 1, AdaptSvmRegressor},
};
constexpr OnnxOperator kMicrosoftOperators[] = {{"CDist", 2, AdaptCDist}};

const OnnxFamily kFamily("Linear models and support vector machines", kOperators, kMlDomain);
const OnnxFamily kMicrosoftFamily("Distances", kMicrosoftOperators, kMicrosoftDomain);

}  // namespace
}  // namespace limber::onnx_import
