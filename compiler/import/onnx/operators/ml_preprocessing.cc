#include <cmath>

#include "compiler/import/onnx/operators/ml_arguments.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/padding.h"
#include "compiler/ops/reduce.h"

namespace limber::onnx_import {
namespace {

// The element for `at` of a list that has one for each feature of `x`, or one for all.
Expr ForFeature(Builder& op, Value list, Value x, const Index& at) {
  if (list.dim(0) == 1) return list[{0}];
  op.Require(Eq(x.dim(-1), list.dim(0)), "expected ", list.dim(0), " features, got ", x.shape());
  return list[{at[-1]}];
}

Outputs AdaptScaler(Builder& op, OnnxNode& node) {
  const Value x = NumericInput(node);
  const DType real = x.dtype() == DType::kFloat64 ? x.dtype() : DType::kFloat32;
  const Value offsets = FindOneList(node, {"offset"});
  const Value scales = FindOneList(node, {"scale"});
  return op.Generate(DType::kFloat32, x.shape(), [&](const Index& at) {
    Expr scaled = Cast(real, x[at]);
    if (offsets) scaled = scaled - Cast(real, ForFeature(op, offsets, x, at));
    return scales ? scaled * Cast(real, ForFeature(op, scales, x, at)) : scaled;
  });
}

Outputs AdaptNormalizer(Builder& op, OnnxNode& node) {
  const Value x = Convert(op, NumericInput(node), DType::kFloat32);
  Expect(x.rank() == 1 || x.rank() == 2, "expected [rows, features] or one row, got ", x.type());
  const int order = node.Choice("norm", {"MAX", "L1", "L2"});
  if (order != 0) return LpNormalize(op, x, -1, order);
  // The greatest number, and not the greatest magnitude.
  const Value greatest =
      ReduceAxes(op, x.dtype(), x.shape(), {-1}, Op::kMaximum,
                 [&](const Index& at) { return Select(IsNan(x[at]), Lowest(x.dtype()), x[at]); });
  return Map(op, x, greatest, [](Expr e, Expr most) { return Select(Eq(most, 0), e, e / most); });
}

Outputs AdaptBinarizer(Builder& op, OnnxNode& node) {
  const float threshold = node.Float("threshold", 0);
  return Map(op, NumericInput(node), [&](Expr x) {
    if (!IsFloat(x.dtype())) return Cast(DType::kFloat64, x) > threshold;
    return If(!IsNan(x), Widen(x) > threshold, op.Fault(DType::kBool, "the input holds a NaN"));
  });
}

Outputs AdaptImputer(Builder& op, OnnxNode& node) {
  const Value x = NumericInput(node);
  const Value fills = GetOneList(node, {"imputed_value_floats", "imputed_value_int64s"});
  Expect(IsFloat(fills.dtype()) == IsFloat(x.dtype()), "cannot impute ", fills.dtype(), " in ",
         x.type());
  const float real = node.Float("replaced_value_float", 0);
  const int64_t integer = node.Int("replaced_value_int64", 0);
  auto is_missing = [&](Expr e) {
    if (!IsFloat(e.dtype())) return Eq(Cast(DType::kInt64, e), integer);
    return std::isnan(real) ? IsNan(e) : Eq(Widen(e), real);
  };
  return op.Generate(x.dtype(), x.shape(), [&](const Index& at) {
    return Select(is_missing(x[at]), Cast(x.dtype(), ForFeature(op, fills, x, at)), x[at]);
  });
}

Outputs AdaptArrayFeatureExtractor(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const Value indices = node.input(1);
  return Gather(op, x.rank() == 1 ? Unsqueeze(op, x, {0}) : x,
                Reshape(op, indices, {indices.count()}), -1);
}

// Each input is cut or filled with zeros to its declared number of features.
Outputs AdaptFeatureVectorizer(Builder& op, OnnxNode& node) {
  const auto widths = ListAttribute<int64_t>(node, "inputdimensions", node.inputs().size());
  Values parts;
  for (size_t i = 0; i < widths.size(); ++i) {
    const Value x = Convert(op, NumericInput(node, i), DType::kFloat32);
    const Shape shape = x.rank() == 1 ? x.shape().Inserting(0, 1) : x.shape();
    const Value rows = Reshape(op, x, {shape[0], Product(shape.From(1))});
    parts.push_back(Pad(op, rows, {0, 0}, {0, widths[i] - rows.dim(1)}));
  }
  return Concat(op, parts, 1);
}

constexpr OnnxOperator kOperators[] = {
    {"ArrayFeatureExtractor", 2, AdaptArrayFeatureExtractor},
    {"Binarizer", 1, AdaptBinarizer},
    {"FeatureVectorizer", OnnxOperator::kAnyCount, AdaptFeatureVectorizer},
    {"Imputer", 1, AdaptImputer},
    {"Normalizer", 1, AdaptNormalizer},
    {"Scaler", 1, AdaptScaler},
};

const OnnxFamily kFamily("Preprocessing", kOperators, kMlDomain);

}  // namespace
}  // namespace limber::onnx_import
