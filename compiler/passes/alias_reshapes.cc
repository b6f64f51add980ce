#include "compiler/ir/index_map.h"
#include "compiler/passes/passes.h"

namespace limber {

void AliasReshapes(Graph& graph) {
  ForEachNode(graph.body, [](Node& node) {
    const auto* generate = node.As<primitive::Generate>();
    if (generate == nullptr || !ReadsInOrder(generate->element, node.result().shape())) return;
    node.operands = {generate->element.tensor()};
    node.primitive = primitive::Alias{};
  });
}

}  // namespace limber
