#include <algorithm>

#include "compiler/codegen/cuda/library_calls.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/routine_call.h"
#include "kernels/cpu/routines.h"

namespace limber {
namespace {

using primitive::Call;

// With fewer columns or less depth than this, a generated loop is faster.
constexpr int64_t kMinExtent = 4;

// A constant matrix that now also lies in panels.
struct PackedMatrix {
  Value panels;
  int column_axis;
};

struct Factors {
  Shape result;  // batches, rows and columns
  Dim depth;
  Expr left;   // over the loop variables of left_shape()
  Expr right;  // and of right_shape()

  Shape left_shape() const { return result.With(2, depth); }
  Shape right_shape() const { return result.With(1, depth); }
  Dim flops() const { return Flops(result.Then({depth})); }
};

class Matcher {
 public:
  Matcher(Graph& graph, const Target& target)
      : graph_(graph), target_(target), computable_(graph) {}

  void Match(Block& block, NodePosition node) {
    const auto* generate = node->As<primitive::Generate>();
    if (generate == nullptr || computable_.Contains(node->result())) return;
    const std::optional<Contraction> product = AsContraction(generate->element);
    if (!product || !product->left.DependsOn(product->k) || !product->right.DependsOn(product->k))
      return;
    const Shape& shape = node->result().shape();
    const auto [a, b] = OrderFactors(*product, LoopVariables(shape));

    AxisGroup batch, rows, columns;
    for (Dim variable : LoopVariables(shape)) {
      (!b.DependsOn(variable) ? rows : a.DependsOn(variable) ? batch : columns).Add(variable);
    }
    const AxisGroup depth = GroupOf(product->k);
    const bool packs_each_run = !computable_.Suffice(b);
    if ((columns.size() < kMinExtent).proved() || (depth.size() < kMinExtent).proved() ||
        (packs_each_run && rows.size() == 1)) {
      return;
    }

    Builder op(block, node);
    const Factors factors = {SizesOf({batch, rows, columns}), depth.size(),
                             Regroup(a, {batch, rows, depth}), Regroup(b, {batch, depth, columns})};
    const Call::Hook epilogue = StoringHook(factors.result);
    target_.device == Device::kCpu ? CallRoutine(op, factors, epilogue)
                                   : CallCublas(op, factors, epilogue);

    Expr sum = epilogue.target[{batch.position(), rows.position(), columns.position()}];
    if (target_.device == Device::kCuda) sum = If(depth.size() > 0, sum, 0);
    node->primitive = primitive::Generate{Cast(node->result().dtype(), sum)};
  }

  // So that a tied embedding is stored once, whatever else reads a packed matrix reads the panels.
  void ReadPanels() {
    if (packed_.empty()) return;
    const ComputableValues computable(graph_);
    ForEachNode(graph_.body, [&](Node& node) {
      if (!node.As<primitive::Generate>() || computable.Contains(node.result())) return;
      ForEachExpr(node, [&](Expr& expr) {
        if (expr.Contains(Op::kReduce)) return;
        expr = Rewrite(expr,
                       [&](Expr part) { return part.op() == Op::kLoad ? FromPanels(part) : part; });
      });
    });
  }

 private:
  void CallRoutine(Builder& op, const Factors& factors, const Call::Hook& epilogue) {
    const Shape& sizes = factors.result;
    const Call::Matrices left = DenseMatrices(op, factors.left_shape(), factors.left);
    const Value panels = Pack(op, factors.right_shape(), factors.right);
    const Call::Matrices packed = {panels, sizes[0],
                                   Dim::Index(0, sizes[0]) * Product(panels.shape().From(1)), 0};
    AddCall(op, "matmul", {sizes[0], sizes[1], sizes[2], factors.depth, left, packed, epilogue},
            factors.flops(), {epilogue.target});
  }

  void CallCublas(Builder& op, const Factors& factors, const Call::Hook& epilogue) const {
    const Shape& sizes = factors.result;
    const DType dtype = GpuFactorType(factors.left, factors.right, target_.precision);
    // It reads the right factor either way round, so that need not be copied.
    const Shape shape = factors.right_shape();
    const bool is_transposed = std::ranges::any_of(Loads(factors.right), [&](Expr load) {
      return !load.operands().empty() && load.operands().back().DependsOn(LoopVariables(shape)[1]);
    });
    const Axes order = is_transposed ? Axes{0, 2, 1} : Axes{0, 1, 2};
    const Expr right = ElementAt(factors.right, shape, LoopIndex(shape.Pick(order)).Pick(order));
    AddCall(op, std::string(kCublas),
            {Dim(static_cast<int>(dtype)),
             Dim(target_.precision == Precision::kTf32 && dtype == DType::kFloat32), sizes[0],
             sizes[1], sizes[2], factors.depth, Dim(is_transposed),
             DenseMatrices(op, factors.left_shape(), factors.left, dtype),
             DenseMatrices(op, shape.Pick(order), right, dtype), epilogue},
            factors.flops(), {epilogue.target}, Device::kCuda);
  }

  // The second is the one to pack: a constant if there is one, else the one along the last axis.
  std::pair<Expr, Expr> OrderFactors(const Contraction& product, Shape variables) const {
    std::erase(variables, Dim(0));
    auto preference = [&](Expr factor) {
      return std::pair(computable_.Suffice(factor),
                       !variables.empty() && factor.DependsOn(variables[-1]));
    };
    if (preference(product.left) > preference(product.right)) return {product.right, product.left};
    return {product.left, product.right};
  }

  Value Pack(Builder& op, const Shape& domain, Expr element) {
    for (const Axes& order : {Axes{1, 2}, Axes{2, 1}}) {
      const bool is_whole_constant = element.op() == Op::kLoad && element.tensor().is_constant() &&
                                     domain[0] == 1 &&
                                     IndexOf(element) == LoopIndex(domain).Pick(order) &&
                                     element.tensor().shape() == domain.Pick(order);
      if (!is_whole_constant) continue;
      // At the very start, where every reader of the matrix can see them.
      Builder start(graph_.body, graph_.body.nodes.begin());
      start.set_origin(op.origin());
      const Value panels = PackPanels(start, domain, element);
      packed_.try_emplace(element.tensor(), PackedMatrix{panels, order[0] == 2 ? 0 : 1});
      return panels;
    }
    return PackPanels(op, domain, element);
  }

  Expr FromPanels(Expr load) const {
    const auto found = packed_.find(load.tensor());
    if (found == packed_.end()) return load;
    const auto [panels, column_axis] = found->second;
    const Expr column = load.operand(column_axis);
    return panels[{0, column / cpu::kPanelWidth, load.operand(1 - column_axis),
                   column % cpu::kPanelWidth}];
  }

  Graph& graph_;
  Target target_;
  const ComputableValues computable_;
  absl::flat_hash_map<Value, PackedMatrix> packed_;
};

}  // namespace

void MatchMatMul(Graph& graph, const Target& target) {
  Matcher matcher(graph, target);
  ForEachPosition(graph.body, [&](Block& block, NodePosition node) { matcher.Match(block, node); });
  matcher.ReadPanels();
}

}  // namespace limber
