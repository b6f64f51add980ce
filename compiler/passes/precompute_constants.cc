// Weights are packed, dequantised and transformed by the same generated code as everything else:
// the nodes that depend on constants alone become a program of their own, which runs once, here.

#include "compiler/emit/emit.h"
#include "compiler/ir/model_error.h"
#include "compiler/ir/strings.h"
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

// Moves nodes to `weights`, whose results become the values that the rest of `graph` still needs.
void ExtractComputable(Graph& graph, Block& weights) {
  std::list<Node> extracted = TakeComputableNodes(graph);
  const absl::flat_hash_map<Value, int> users = CountUsers(graph);
  for (const Node& node : extracted) {
    if (users.contains(node.result())) weights.results.push_back(node.result());
  }
  weights.nodes.splice(weights.nodes.end(), extracted);
}

// A constant for each of the graph's results.
Replacements Compute(Graph weights, const Backend& backend) {
  absl::flat_hash_set<Value> seen;
  std::erase_if(weights.body.results, [&](Value result) { return !seen.insert(result).second; });
  RemoveDeadNodes(weights);
  FuseProducers(weights);
  Session session(
      OrRefuse(vm::LoadProgram(OrRefuse(EmitProgram(weights, *backend.NewHostCodeGenerator())))));
  const std::vector<OwnedValue> outputs = OrRefuse(session.Run({}));

  Replacements constants;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value value = weights.body.results[i];
    const auto& tensor = std::get<Tensor>(outputs[i]);
    const absl::Span bytes(static_cast<const std::byte*>(tensor.data()), tensor.byte_size());
    constants[value] = tensor.strings() != nullptr
                           ? StringConstant(value.shape(), bytes, *tensor.strings())
                           : Value::Constant(value.dtype(), value.shape(), bytes, tensor.owner());
  }
  return constants;
}

}  // namespace

void PrecomputeConstants(Graph& graph, const Backend& backend) {
  Graph weights;
  for (Graph* version : Versions(graph)) ExtractComputable(*version, weights.body);
  if (weights.body.results.empty()) return;
  const Values needed = weights.body.results;
  ShareEqualValues(weights);
  const Values shared = weights.body.results;
  const Replacements computed = Compute(std::move(weights), backend);

  Replacements constants;
  for (size_t i = 0; i < needed.size(); ++i) constants[needed[i]] = computed.at(shared[i]);
  for (Graph* version : Versions(graph)) {
    ForEachBlock(version->body, [&](Block& block) {
      for (Node& node : block.nodes) ReplaceUses(node, constants);
      ReplaceResults(block, constants);
    });
  }
}

}  // namespace limber
