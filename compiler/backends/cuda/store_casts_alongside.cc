#include "compiler/backends/cuda/calls.h"
#include "compiler/backends/cuda/passes.h"
#include "compiler/passes/editing.h"

namespace limber {
namespace {

// The tensor that `node` only rounds to 16 bits, if there is one.
Value SourceOfCast(const Node& node) {
  const auto* generate = node.As<primitive::Generate>();
  if (generate == nullptr || generate->element.op() != Op::kCast || !IsHalf(node.result().dtype()))
    return {};
  const Expr load = generate->element.operand(0);
  return ReadsInOrder(load, node.result().shape()) ? load.tensor() : Value();
}

void MergeCasts(Block& block) {
  // Those since the last node that may bind a symbol of the cast's shape.
  absl::flat_hash_map<Value, NodePosition> generated;
  for (auto next = block.nodes.begin(); next != block.nodes.end();) {
    const NodePosition node = next++;
    const auto found = generated.extract(SourceOfCast(*node));
    if (!found) {
      if (node->As<primitive::Generate>()) generated[node->result()] = node;
      if (node->As<primitive::Read>() || !node->regions.empty()) generated.clear();
      continue;
    }
    const Value source = found.key();
    Builder op(block, found.mapped());
    CallGpuKernel(op, GpuWithCastCall{{source.shape(), *ElementOf(source), source}, node->result()},
                  0, {source, node->result()});
    source.producer()->AddOrigins(*found.mapped());
    block.nodes.erase(found.mapped());
    block.nodes.erase(node);
  }
}

}  // namespace

void StoreCastsAlongside(Graph& graph) { ForEachBlock(graph.body, MergeCasts); }

}  // namespace limber
