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

class Matcher {
 public:
  explicit Matcher(Graph& graph) : graph_(graph), computable_(graph) {}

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
    const Call::Matrices left =
        DenseMatrices(op, SizesOf({batch, rows, depth}), Regroup(a, {batch, rows, depth}));
    const Expr right = Regroup(b, {batch, depth, columns});
    const Value panels = Pack(op, SizesOf({batch, depth, columns}), right);
    const Call::Matrices packed = {
        panels, batch.size(), Dim::Index(0, batch.size()) * Product(panels.shape().From(1)), 0};
    const Call::Hook epilogue = StoringHook(SizesOf({batch, rows, columns}));
    AddCall(op, "matmul",
            {batch.size(), rows.size(), columns.size(), depth.size(), left, packed, epilogue},
            Flops(SizesOf({batch, rows, columns, depth})), {epilogue.target});

    const Expr sum = epilogue.target[{batch.position(), rows.position(), columns.position()}];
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
  const ComputableValues computable_;
  absl::flat_hash_map<Value, PackedMatrix> packed_;
};

}  // namespace

void MatchMatMul(Graph& graph) {
  Matcher matcher(graph);
  ForEachPosition(graph.body, [&](Block& block, NodePosition node) { matcher.Match(block, node); });
  matcher.ReadPanels();
}

}  // namespace limber
