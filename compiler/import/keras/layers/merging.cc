#include <algorithm>

#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"

namespace limber::keras_import {
namespace {

// One element of an input, or of the result so far.
struct Masked {
  Expr element;
  Expr is_kept;
};

bool AllPresent(const Values& masks) {
  return std::ranges::all_of(masks, [](Value mask) { return static_cast<bool>(mask); });
}

// A step is kept where any input keeps it.
Value MergeMasks(Builder& op, const Values& masks) {
  if (!AllPresent(masks)) return {};
  Value any = As(op, masks[0], DType::kBool);
  for (size_t i = 1; i < masks.size(); ++i) {
    any = Map(op, any, As(op, masks[i], DType::kBool), [](Expr a, Expr b) { return a || b; });
  }
  return any;
}

// Keras lines inputs of unequal rank up on the batch axis and on the last ones.
Layer Merge(std::function<Expr(const std::vector<Masked>&)> combine, bool is_real = false) {
  return [=](Builder& op, LayerCall& call) {
    const Tensors inputs = call.inputs();
    Values values = Promote(op, inputs);
    const DType dtype = is_real ? RealType(values[0].dtype()) : values[0].dtype();
    const int rank = std::ranges::max(values, {}, &Value::rank).rank();
    Values masks;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const int missing = rank - values[i].rank();
      if (missing > 0) values[i] = Unsqueeze(op, values[i], AxisRange(1, 1 + missing));
      const Value mask = missing == 0 ? inputs[i].mask() : Value();
      masks.push_back(mask ? Unsqueeze(op, As(op, mask, DType::kBool), {-1})
                           : Full(op, DType::kBool, {}, Condition(true)));
    }
    values.insert(values.end(), masks.begin(), masks.end());
    const Value merged = MapAll(op, dtype, values, [&](const std::vector<Expr>& elements) {
      std::vector<Masked> terms;
      for (size_t i = 0; i < inputs.size(); ++i) {
        terms.push_back({Cast(ComputeType(dtype), elements[i]), elements[inputs.size() + i]});
      }
      return combine(terms);
    });
    return Tensors{Tensor(merged, MergeMasks(op, call.masks()))};
  };
}

Expr Sum(const std::vector<Masked>& terms) {
  Expr sum = terms[0].element;
  for (size_t i = 1; i < terms.size(); ++i) sum = sum + terms[i].element;
  return sum;
}

Expr Mean(const std::vector<Masked>& terms) { return Sum(terms) / terms.size(); }

Expr Difference(const std::vector<Masked>& terms) {
  Expect(terms.size() == 2, "expected two inputs, got ", terms.size());
  return terms[0].element - terms[1].element;
}

// Of what is not masked, or 0 if all is.
Expr MaskedProduct(const std::vector<Masked>& terms) {
  Masked product = {Select(terms[0].is_kept, terms[0].element, 1), terms[0].is_kept};
  for (size_t i = 1; i < terms.size(); ++i) {
    product = {product.element * Select(terms[i].is_kept, terms[i].element, 1),
               product.is_kept || terms[i].is_kept};
  }
  return Select(product.is_kept, product.element, 0);
}

// Of what is not masked, or the first if all is.
template <Op kExtreme>
Expr MaskedExtreme(const std::vector<Masked>& terms) {
  Masked best = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    const Expr next = Select(terms[i].is_kept, terms[i].element, best.element);
    best = {Apply(kExtreme, {Select(best.is_kept, best.element, next), next}),
            best.is_kept || terms[i].is_kept};
  }
  return best.element;
}

Value ConcatenateMasks(Builder& op, const Values& inputs, const Values& masks, int64_t axis) {
  if (std::ranges::count(masks, Value()) == masks.size()) return {};
  Values parts;
  for (size_t i = 0; i < inputs.size(); ++i) {
    // One element stands for all the features of a step.
    const Shape shape = inputs[i].shape().With(-1, 1);
    const Value mask = masks[i] ? Unsqueeze(op, As(op, masks[i], DType::kBool), {-1})
                                : Full(op, DType::kBool, {}, Condition(true));
    parts.push_back(Squeeze(op, Expand(op, mask, shape), {-1}));
  }
  axis = NormalizeAxis(axis, inputs[0].rank());
  return axis == inputs[0].rank() - 1 ? MergeMasks(op, parts) : Concat(op, parts, axis);
}

Layer Concatenate(LayerConfig& config) {
  return [axis = config.Int("axis", -1)](Builder& op, LayerCall& call) {
    const Values inputs = Promote(op, call.inputs());
    const Value joined = Concat(op, inputs, axis);
    return Tensors{Tensor(joined, ConcatenateMasks(op, inputs, call.masks(), axis))};
  };
}

Layer Dot(LayerConfig& config) {
  const Axes axes = config.Tuple("axes", 2, -kMaxRank);
  const bool normalizes = config.Bool("normalize", false);
  return [=](Builder& op, LayerCall& call) {
    Values inputs = Promote(op, call.inputs());
    Expect(inputs.size() == 2, "expected two inputs, got ", inputs.size());
    Shape shape = {inputs[0].dim(0)};
    for (int i : {0, 1}) {
      Value& x = inputs[i];
      Expect(NormalizeAxis(axes[i], x.rank()) != 0, "cannot sum over the batch axis");
      if (normalizes) x = UnitNormalize(op, x, {axes[i]}, 1e-7);
      const Shape rest = x.shape().Without(axes[i]).From(1);
      shape = shape.Then(rest);
      x = Reshape(op, MoveAxis(op, x, axes[i], -1), {x.dim(0), Product(rest), x.dim(axes[i])});
    }
    if (shape.rank() == 1) shape.push_back(1);
    const Value product = MatMul(op, inputs[0], Transpose(op, inputs[1], {0, 2, 1}));
    return Tensors{Reshape(op, product, shape.With(0, product.dim(0)))};
  };
}

}  // namespace

LayerKinds MergingKinds() {
  return {
      {"Add", [](LayerConfig&) { return Merge(Sum); }},
      {"Average", [](LayerConfig&) { return Merge(Mean, /*is_real=*/true); }},
      {"Concatenate", Concatenate},
      {"Dot", Dot},
      {"Maximum", [](LayerConfig&) { return Merge(MaskedExtreme<Op::kMaximum>); }},
      {"Minimum", [](LayerConfig&) { return Merge(MaskedExtreme<Op::kMinimum>); }},
      {"Multiply", [](LayerConfig&) { return Merge(MaskedProduct); }},
      {"Subtract", [](LayerConfig&) { return Merge(Difference); }},
  };
}

}  // namespace limber::keras_import
