#include "compiler/passes/factors.h"

#include <algorithm>

#include "compiler/ir/rewrite.h"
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

// The length of the runs of `k` along which none of `parameters` changes, if they divide it by one.
std::optional<Dim> BlockLength(absl::Span<const Expr> parameters, Dim k) {
  std::vector<Dim> lengths;
  for (Expr parameter : parameters) {
    ForEachPart(parameter, [&](Expr part) {
      ForEachIndexedAtom(part.size().value_or(0), [&](Dim atom) {
        if (atom.Is(ShapeOpcode::kFloorDivide) && atom.operands()[0] == k &&
            atom.operands()[1].constant())
          lengths.push_back(atom.operands()[1]);
      });
    });
  }
  if (lengths.empty()) return std::nullopt;
  const Dim length = std::ranges::min(lengths, {}, &Dim::constant_term);
  const Dim within = Dim::FreshIndex(length);
  const Dim position = Dim::FreshIndex(CeilDivide(k.extent(), length)) * length + within;
  auto varies = [&](Expr parameter) {
    return Substitute(parameter, {k}, {position}).DependsOn(within);
  };
  return std::ranges::any_of(parameters, varies) ? std::nullopt : std::optional(length);
}

Value ParameterOf(Builder& op, const Shape& shape, std::optional<Expr> x, DType dtype) {
  if (x && x->op() == Op::kLoad) {
    if (const std::optional<Scalar> uniform = UniformElement(x->tensor())) x = *uniform;
  }
  return x ? Compactly(op, shape, Cast(dtype, *x)) : Value();
}

composite::Factor FactorOf(Builder& op, const Shape& shape, const Quantized& quantized, DType dtype,
                           bool is_constant) {
  return {.values = op.Materialize(shape, Cast(dtype, quantized.byte)),
          .zero_point = ParameterOf(op, shape, quantized.zero_point, dtype),
          .scale = ParameterOf(op, shape, quantized.scale, DType::kFloat32),
          .is_constant = is_constant};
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
  return FactorOf(op, shape, *quantized, ComputeType(quantized->byte.dtype()), is_constant);
}

composite::Factor RightFactorOf(Builder& op, const Shape& shape, Expr element,
                                const ComputableValues& computable) {
  const std::optional<Quantized> quantized =
      computable.Suffice(element) ? AsQuantized(element) : std::nullopt;
  const std::optional<Dim> block =
      quantized && quantized->scale
          ? BlockLength({*quantized->scale, quantized->zero_point.value_or(0)},
                        LoopVariables(shape)[1])
          : std::nullopt;
  if (!block) return FactorOf(op, shape, element, {1}, computable);
  composite::Factor factor =
      FactorOf(op, shape, *quantized, quantized->byte.dtype(), /*is_constant=*/true);
  factor.block = *block;
  return factor;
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
