#include "compiler/ops/loss.h"

#include "compiler/ops/elementwise.h"

namespace limber {

Value NegativeLogLikelihood(Builder& op, Value log_probabilities, Value labels,
                            const LossOptions& options) {
  ExpectFloat(log_probabilities);
  Expect(log_probabilities.rank() == labels.rank() + 1 && labels.rank() > 0 &&
             IsInteger(labels.dtype()),
         "expected scores [batch, classes, ...] and integer labels [batch, ...], got ",
         log_probabilities.type(), " and ", labels.type());
  const Dim classes = log_probabilities.dim(1);
  const Shape shape = log_probabilities.shape().Without(1);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    op.Require(Eq(labels.dim(axis), shape[axis]), "expected labels of shape ", shape, ", got ",
               labels.shape());
  }
  if (options.weights) {
    op.Require(Eq(options.weights.dim(0), classes), "expected a weight for each of ", classes,
               " classes, got shape ", options.weights.shape());
  }

  const DType dtype = ComputeType(log_probabilities.dtype());
  auto weighted = [&](const Index& at, absl::FunctionRef<Expr(Expr label)> term) {
    const Expr label = Cast(DType::kInt64, labels[at]);
    const Expr weight = Cast(dtype, options.weights ? options.weights[{label}] : 1);
    const Expr checked =
        If(label >= 0 && label < classes, weight * term(label),
           op.Fault(dtype, "label ", label, " is out of range for ", classes, " classes"));
    return options.ignored_label ? If(Ne(label, *options.ignored_label), checked, 0) : checked;
  };
  auto loss = [&](const Index& at) {
    return weighted(at, [&](Expr label) { return -log_probabilities[at.Inserting(1, label)]; });
  };
  auto weight = [&](const Index& at) { return weighted(at, [](Expr) -> Expr { return 1; }); };

  if (options.reduction == LossReduction::kNone) {
    return op.Generate(log_probabilities.dtype(), shape, loss);
  }
  return op.Generate(log_probabilities.dtype(), {}, [&](const Index&) {
    const Expr sum = Reduce(Op::kAdd, shape, loss);
    return options.reduction == LossReduction::kSum ? sum : sum / Reduce(Op::kAdd, shape, weight);
  });
}

}  // namespace limber
