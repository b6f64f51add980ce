// Weights are packed, dequantised and transformed by the same generated code as everything else:
// the nodes that depend on constants alone become a program of their own, which runs once, here.

#include "compiler/emit/emit.h"
#include "compiler/ir/model_error.h"
#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"
#include "vm/session.h"

namespace limber {
namespace {

template <typename T>
T OrRefuse(absl::StatusOr<T> result) {
  Expect(result.ok(), "while preparing the weights: ", result.status().message());
  return *std::move(result);
}

// The results are the values that the rest of `graph` still needs.
Graph ExtractComputable(Graph& graph) {
  const ComputableValues computable(graph);
  Graph extracted;
  ForEachPosition(graph.body, [&](Block& block, NodePosition node) {
    if (node->As<primitive::Generate>() && computable.Contains(node->result())) {
      extracted.body.nodes.splice(extracted.body.nodes.end(), block.nodes, node);
    }
  });
  const absl::flat_hash_map<Value, int> users = CountUsers(graph);
  for (const Node& node : extracted.body.nodes) {
    if (users.contains(node.result())) extracted.body.results.push_back(node.result());
  }
  return extracted;
}

}  // namespace

void PrecomputeConstants(Graph& graph) {
  Graph weights = ExtractComputable(graph);
  if (weights.body.results.empty()) return;
  FuseProducers(weights);
  // Always AVX2, so that every machine writes the same file.
  Session session(OrRefuse(vm::LoadProgram(OrRefuse(EmitProgram(weights, {kAvx2Target})))));
  const std::vector<OwnedValue> outputs = OrRefuse(session.Run({}));

  Replacements constants;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value value = weights.body.results[i];
    const auto& tensor = std::get<Tensor>(outputs[i]);
    const absl::Span bytes(static_cast<const std::byte*>(tensor.data()), tensor.byte_size());
    constants[value] = Value::Constant(value.dtype(), value.shape(), bytes, tensor.owner());
  }
  ForEachBlock(graph.body, [&](Block& block) {
    for (Node& node : block.nodes) ReplaceUses(node, constants);
    ReplaceResults(block, constants);
  });
}

}  // namespace limber
