#include "compiler/backends/lowering.h"

#include <algorithm>

#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

using composite::Factor;

// With fewer columns or less depth than this, a generated loop is faster.
constexpr int64_t kMinExtent = 4;

void Expand(Block& block, NodePosition node) {
  block.nodes.splice(node, node->regions[0].nodes);
  ReplaceNode(block, node, node->regions[0].results);
}

// Of the last call before `node`.
std::string_view RoutineBefore(NodePosition node) {
  while (!node->As<primitive::Call>()) --node;
  return node->As<primitive::Call>()->routine;
}

}  // namespace

void LowerComposites(Graph& graph, const Explain& explain,
                     absl::FunctionRef<Lowered(Builder&, const Node&)> lower) {
  absl::flat_hash_map<const Node*, std::string> reasons;
  // A softmax waits until it is known that no attention has taken it in.
  for (const bool softmaxes : {false, true}) {
    ForEachPosition(graph.body, [&](Block& block, NodePosition node) {
      if (!node->As<primitive::Composite>() ||
          (node->AsComposite<composite::Softmax>() != nullptr) != softmaxes)
        return;
      Builder op(block, node);
      const Lowered results = lower(op, *node);
      if (!results.ok()) {
        reasons[&*node] = results.status().message();
        return;
      }
      if (explain) explain(node->origins[0], RoutineBefore(node));
      ReplaceNode(block, node, *results);
    });
    // What a routine has taken in is gone now, and needs no explaining.
    RemoveDeadNodes(graph);
  }
  ForEachPosition(graph.body, [&](Block& block, NodePosition node) {
    if (!node->As<primitive::Composite>()) return;
    if (explain) explain(node->origins[0], "no routine, since " + reasons.at(&*node));
    Expand(block, node);
  });
}

absl::Status CheckWorthARoutine(const composite::MatMul& matmul) {
  const Shape& right = matmul.right.values.shape();
  if ((right[1] < kMinExtent).proved()) return Decline("its depth is only ", right[1]);
  if ((right[2] < kMinExtent).proved()) return Decline("it has only ", right[2], " columns");
  return absl::OkStatus();
}

int BitsOf(Precision precision) {
  if (precision == Precision::kInt4) return 4;
  return precision == Precision::kInt8 ? 8 : 16;
}

bool IsDecoder(const Graph& graph) {
  absl::flat_hash_set<Dim> lengths;
  for (Value input : graph.body.parameters) {
    if (input.type().is_tensor() && IsFloat(input.dtype()) && input.rank() >= 3)
      lengths.insert(input.dim(-2));
  }
  auto is_longer = [&](Value result) {
    if (!result.type().is_tensor() || result.rank() < 3) return false;
    const Dim length = result.dim(-2);
    return std::ranges::any_of(Symbols(length), [&](Dim past) {
      return lengths.contains(past) && length != past && (length >= past).proved();
    });
  };
  return !graph.states.empty() || std::ranges::any_of(graph.body.results, is_longer);
}

Value Ungrouped(Builder& op, Value result, const std::vector<Axes>& lists,
                Builder::Element element) {
  const Shape& shape = result.shape();
  Index positions;
  for (const Axes& axes : lists)
    positions.push_back(Flatten(LoopIndex(shape).Pick(axes), shape.Pick(axes)));
  return op.Materialize(shape, Cast(result.dtype(), element(positions)));
}

Factor Rearranged(Builder& op, const Factor& factor, const Shape& shape,
                  absl::FunctionRef<Index(const Index&)> source) {
  const Index at = source(LoopIndex(shape));
  auto parameter = [&](Value given) { return given ? Compactly(op, shape, given[at]) : given; };
  return {.values = op.Materialize(shape, factor.values[at]),
          .zero_point = parameter(factor.zero_point),
          .scale = parameter(factor.scale),
          .is_constant = factor.is_constant,
          .block = factor.block};
}

Value UnlessZero(Value value) {
  return value && UniformElement(value) == Scalar::FromInteger(value.dtype(), 0) ? Value() : value;
}

Expr BeforeWidening(Expr x) {
  Expr behind = x;
  while (IsView(behind) && ElementOf(behind.tensor()) != nullptr) behind = Inline(behind);
  return behind.op() == Op::kCast && IsHalf(behind.operand(0).dtype()) ? behind.operand(0) : x;
}

Expr LevelOf(const Factor& factor, const Index& at) {
  if (IsFloat(factor.dtype())) return Widen(factor.values[at]);
  const Expr wide = Cast(DType::kInt32, factor.values[at]);
  return factor.zero_point ? wide - Cast(DType::kInt32, factor.zero_point[at]) : wide;
}

Value Dequantized(Builder& op, const Factor& factor, DType dtype) {
  if (factor.dtype() == dtype) return factor.values;
  const Index at = LoopIndex(factor.values.shape());
  const Expr level = Cast(DType::kFloat32, LevelOf(factor, at));
  return op.Materialize(factor.values.shape(),
                        Cast(dtype, factor.scale ? level * factor.scale[at] : level));
}

}  // namespace limber
