#include "compiler/ir/index_map.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/view_inliner.h"

namespace limber {
namespace {

// About what a load costs.
constexpr int kMaxFormulaCost = 3;

// Index maps that do not cancel would grow without bound along a chain of reshapes and transposes.
constexpr int kMaxIndexAtoms = 40;

// Enough to dequantise.
constexpr int kMaxWideningCost = 6;

// Whether `element` widens a tensor of 8 or 16 bits, which is then the cheaper one to read.
bool OnlyWidens(Expr element) {
  if (ByteSize(element.dtype()) != 4 || element.Contains(Op::kReduce) ||
      element.Contains(Op::kIf) || element.Contains(Op::kFault) || Cost(element) > kMaxWideningCost)
    return false;
  std::vector<Expr> loads = Loads(element);
  if (!std::ranges::all_of(loads, IsView)) return false;
  std::erase_if(loads, [&](Expr load) { return load.indices().size() < element.indices().size(); });
  if (loads.size() != 1) return false;
  const Value narrow = loads[0].tensor();
  if (narrow.is_constant() && (narrow.count() < kSmallConstant).proved()) return false;
  return ByteSize(narrow.dtype()) == 2 || IsByte(narrow.dtype());
}

int CountIndexAtoms(Expr view) {
  int atoms = 0;
  for (Expr index : view.operands())
    ForEachIndexedAtom(index.size().value_or(0), [&](Dim) { ++atoms; });
  return atoms;
}

}  // namespace

bool ViewInliner::IsFree(Value value) const {
  const Expr* element = ElementOf(value);
  if (element == nullptr) return false;
  // Reading through packed weights would keep the unpacked ones in the file too.
  if (IsView(*element) && element->tensor().is_constant() && stored_.contains(value)) return false;
  // Read late, a tensor could no longer be updated in place. FuseProducers knows when it is safe.
  if (IsView(*element))
    return !updated_.contains(element->tensor()) && CountIndexAtoms(*element) <= kMaxIndexAtoms;
  if (OnlyWidens(*element)) {
    return std::ranges::none_of(Loads(*element), [&](Expr load) {
      return updated_.contains(load.tensor()) || CountIndexAtoms(load) > kMaxIndexAtoms;
    });
  }
  return !element->Contains(Op::kLoad) && !element->Contains(Op::kReduce) &&
         !element->Contains(Op::kFault) && Cost(*element) <= kMaxFormulaCost;
}

void ViewInliner::SkipIdentity(Value& value) const {
  const Expr* element = ElementOf(value);
  if (element != nullptr && element->op() == Op::kLoad &&
      element->tensor().type() == value.type() && ReadsInOrder(*element, value.shape())) {
    value = element->tensor();
  }
}

void ViewInliner::InlineInto(Node& node) const {
  ForEachExpr(node, [&](Expr& expr) {
    expr = Rewrite(expr, [&](Expr part) {
      return part.op() == Op::kLoad && IsFree(part.tensor()) ? Inline(part) : part;
    });
  });
  ForEachDirectUse(node, [&](Value& value) { SkipIdentity(value); });
  for (Block& region : node.regions) InlineIntoResults(region);
}

void ViewInliner::InlineIntoResults(Block& block) const {
  for (Value& result : block.results) SkipIdentity(result);
}

void InlineViews(Graph& graph) {
  const ViewInliner inliner(graph);
  ForEachPosition(graph.body, [&](Block&, NodePosition node) { inliner.InlineInto(*node); });
  inliner.InlineIntoResults(graph.body);
}

}  // namespace limber
