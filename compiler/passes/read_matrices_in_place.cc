#include "compiler/ir/index_map.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

using primitive::Call;

void ReadInPlace(const Call& call, Call::Matrices& matrices, const Backend& backend) {
  const Expr* view = ElementOf(matrices.buffer);
  if (view == nullptr || !IsView(*view) || matrices.buffer.rank() != 3) return;
  const Shape& domain = matrices.buffer.shape();
  const Shape at = LoopVariables(domain);
  if (domain[0] != matrices.batches || matrices.row_stride != domain[2] ||
      matrices.offset != at[0] * domain[1] * domain[2])
    return;

  const std::optional<Dim> position = Flatten(IndexOf(*view), view->tensor().shape()).size();
  if (!position || (domain[2] != 1 && Slope(*position, at[2]) != 1)) return;
  const std::optional<Dim> row_stride = Slope(*position, at[1]);
  if (!row_stride || !row_stride->indices().empty()) return;
  const Call::Matrices in_place = {view->tensor(), matrices.batches,
                                   *position - at[1] * *row_stride - at[2], *row_stride};
  if (backend.CanRead(call, in_place, domain[1], domain[2])) matrices = in_place;
}

}  // namespace

void ReadMatricesInPlace(Graph& graph, const Backend& backend) {
  ForEachNode(graph.body, [&](Node& node) {
    auto* call = node.As<Call>();
    if (call == nullptr) return;
    for (Call::Argument& argument : call->arguments) {
      if (auto* matrices = std::get_if<Call::Matrices>(&argument.value))
        ReadInPlace(*call, *matrices, backend);
    }
  });
}

}  // namespace limber
