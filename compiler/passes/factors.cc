#include "compiler/passes/factors.h"

#include <algorithm>

#include "compiler/passes/passes.h"

namespace limber {
namespace {

// The expression that `x` loads, as far back as it stays 32 bits wide.
Expr Behind(Expr x) {
  while (x.op() == Op::kLoad && ElementOf(x.tensor()) != nullptr &&
         !ElementOf(x.tensor())->Contains(Op::kReduce) && ByteSize(x.dtype()) == 4)
    x = Inline(x);
  return x;
}

std::optional<Expr> CastFrom(Expr x, bool (*is_source)(DType)) {
  x = Behind(x);
  if (x.op() != Op::kCast || !is_source(x.operand(0).dtype())) return std::nullopt;
  return x.operand(0);
}

// An element as (byte - zero_point) * scale.
struct Quantized {
  Expr byte;
  std::optional<Expr> zero_point;
  std::optional<Expr> scale;
};

// `wide` in the type of `byte`, if it surely fits.
std::optional<Expr> AsZeroPoint(Expr wide, Expr byte) {
  const Expr narrow = CastFrom(wide, IsByte).value_or(Cast(byte.dtype(), wide));
  const bool fits = narrow.dtype() == byte.dtype() && Cast(wide.dtype(), narrow) == Behind(wide);
  return fits ? std::optional(narrow) : std::nullopt;
}

// Of an int32, or of a float32 that is cast from one.
std::optional<Quantized> AsLevel(Expr x) {
  x = CastFrom(x, [](DType dtype) { return dtype == DType::kInt32; }).value_or(x);
  if (const std::optional<Expr> byte = CastFrom(x, IsByte)) return Quantized{*byte};
  x = Behind(x);
  const std::optional<Expr> byte =
      x.op() == Op::kSubtract ? CastFrom(x.operand(0), IsByte) : std::nullopt;
  const std::optional<Expr> zero_point = byte ? AsZeroPoint(x.operand(1), *byte) : std::nullopt;
  return zero_point ? std::optional(Quantized{*byte, zero_point}) : std::nullopt;
}

std::optional<Quantized> AsQuantized(Expr x) {
  if (x.dtype() == DType::kInt32) return AsLevel(x);
  if (x.dtype() != DType::kFloat32) return std::nullopt;
  x = Behind(x);
  auto scaled = [](Expr level, Expr scale) {
    std::optional<Quantized> quantized = AsLevel(level);
    if (quantized) quantized->scale = scale;
    return quantized;
  };
  if (x.op() != Op::kMultiply) return scaled(x, Cast(x.dtype(), 1));
  const std::optional<Quantized> usual = scaled(x.operand(0), x.operand(1));
  return usual ? usual : scaled(x.operand(1), x.operand(0));
}

}  // namespace

composite::Factor FactorOf(Builder& op, const Shape& shape, Expr element, const Axes& shared_axes,
                           const ComputableValues& computable) {
  const bool is_constant = computable.Suffice(element);
  const Shape variables = LoopVariables(shape);
  auto is_shared = [&](std::optional<Expr> x) {
    return !x || std::ranges::none_of(variables.Pick(shared_axes),
                                      [&](Dim variable) { return x->DependsOn(variable); });
  };
  const std::optional<Quantized> quantized = AsQuantized(element);
  if (!quantized || !is_shared(quantized->zero_point) || !is_shared(quantized->scale)) {
    const std::optional<Expr> half =
        element.dtype() == DType::kFloat32 ? CastFrom(element, IsHalf) : std::nullopt;
    return {.values = op.Materialize(shape, half.value_or(element)), .is_constant = is_constant};
  }

  auto parameter = [&](std::optional<Expr> x) {
    if (x && x->op() == Op::kLoad) {
      if (const std::optional<Scalar> uniform = UniformElement(x->tensor())) x = *uniform;
    }
    return x ? Compactly(op, shape, Widen(*x)) : Value();
  };
  return {.values = op.Materialize(shape, Widen(quantized->byte)),
          .zero_point = parameter(quantized->zero_point),
          .scale = parameter(quantized->scale),
          .is_constant = is_constant};
}

void RecognizeFactors(Graph& graph) {
  const ComputableValues computable(graph);
  ForEachPosition(graph.body, [&](Block& block, NodePosition node) {
    auto* composite = node->As<primitive::Composite>();
    if (composite == nullptr) return;
    Builder op(block, node);
    auto refine = [&](composite::Factor& factor, int first_shared_axis) {
      const Shape& shape = factor.values.shape();
      factor = FactorOf(op, shape, factor.values[LoopIndex(shape)],
                        AxisRange(first_shared_axis, shape.rank()), computable);
    };
    if (auto* convolution = std::get_if<composite::Convolution>(&composite->operation)) {
      refine(convolution->input, 0);
      refine(convolution->filters, 1);
    } else if (auto* layer = std::get_if<composite::Recurrent>(&composite->operation)) {
      refine(layer->weights, 1);
    }
  });
}

}  // namespace limber
