#include "compiler/backends/packed_tables.h"

#include <algorithm>

#include "compiler/ir/constant_content.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/editing.h"

namespace limber {
namespace {

// A vocabulary has more entries than this many times its depth, and a table of positions has not.
constexpr int64_t kVocabularyRatio = 8;

}  // namespace

// Some exporters store a tied matrix a second time, transposed.
bool PackedTables::Table::HasElementsOf(const Table& other) const {
  if (!tensor.is_constant() || tensor.dtype() != other.tensor.dtype()) return false;
  if (column_axis == other.column_axis) return SameContent()(tensor, other.tensor);
  const size_t size = ByteSize(tensor.dtype());
  const int64_t height = tensor.dim(0).constant_term();
  const int64_t width = tensor.dim(1).constant_term();
  const std::string_view ours = ContentOf(tensor);
  const std::string_view theirs = ContentOf(other.tensor);
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      if (ours.substr((y * width + x) * size, size) != theirs.substr((x * height + y) * size, size))
        return false;
    }
  }
  return true;
}

std::optional<PackedTables::Table> PackedTables::TableBehind(Value right) {
  const Shape& shape = right.shape();
  const Expr element = *ElementOf(right);
  if (element.op() != Op::kLoad || shape[0] != 1) return std::nullopt;
  for (const Axes& order : {Axes{1, 2}, Axes{2, 1}}) {
    if (IndexOf(element) == LoopIndex(shape).Pick(order) &&
        element.tensor().shape() == shape.Pick(order))
      return Table{element.tensor(), order[0] == 2 ? 0 : 1};
  }
  return std::nullopt;
}

void PackedTables::AddExact(Value right, Reader reader) {
  const std::optional<Table> table = TableBehind(right);
  if (table && exact_.try_emplace(table->tensor, *table, std::move(reader)).second)
    exact_in_order_.push_back(table->tensor);
}

void PackedTables::AddRounded(Value right, const BlockWeights& weights) {
  const std::optional<Table> table = TableBehind(right);
  if (table && (table->columns() > kVocabularyRatio * table->depth()).proved())
    vocabularies_.emplace_back(*table, weights);
}

// Null unless `load` looks up a row of floats for a word of some vocabulary.
const BlockWeights* PackedTables::EmbeddingFor(Builder& weights, Expr load) {
  const Value tensor = load.tensor();
  if (!tensor.is_constant() || tensor.rank() != 2 ||
      ComputeType(tensor.dtype()) != DType::kFloat32 || load.operand(0).size())
    return nullptr;
  if (const auto known = embeddings_.find(tensor); known != embeddings_.end())
    return &known->second;
  const Table embedding = {tensor, 0};
  for (const auto& [table, head] : vocabularies_) {
    if (table.depth() != embedding.depth() || table.columns() != embedding.columns()) continue;
    if (table.HasElementsOf(embedding)) return &embeddings_.emplace(tensor, head).first->second;
    const Shape shape = {1, table.depth(), table.columns()};
    const Value matrix = weights.Materialize(shape, tensor[LoopIndex(shape).Pick({2, 1})]);
    return &embeddings_.emplace(tensor, BlockWeights::Rounding(weights, matrix, head.bits()))
                .first->second;
  }
  return nullptr;
}

// Null unless `load` reads a packed matrix, or looks up a row in a copy of one.
const PackedTables::Exact* PackedTables::ExactFor(Expr load) {
  const Value tensor = load.tensor();
  if (!exact_.contains(tensor) && tensor.is_constant() && tensor.rank() == 2 &&
      !load.operand(0).size()) {
    const Table embedding = {tensor, 0};
    const auto same = std::ranges::find_if(exact_in_order_, [&](Value packed) {
      const Table& table = exact_.at(packed).first;
      return table.depth() == embedding.depth() && table.columns() == embedding.columns() &&
             table.HasElementsOf(embedding);
    });
    if (same != exact_in_order_.end())
      exact_.emplace(tensor, Exact{embedding, exact_.at(*same).second});
  }
  const auto found = exact_.find(tensor);
  return found == exact_.end() ? nullptr : &found->second;
}

Expr PackedTables::Redirected(Builder& weights, Expr load) {
  if (const auto* exact = ExactFor(load)) {
    const auto& [table, reader] = *exact;
    return reader(load.dtype(), load.operand(1 - table.column_axis),
                  load.operand(table.column_axis));
  }
  const BlockWeights* embedding = EmbeddingFor(weights, load);
  return embedding == nullptr
             ? load
             : Cast(load.dtype(), embedding->WeightAt(load.operand(1), load.operand(0)));
}

void PackedTables::Redirect(Graph& graph) {
  if (exact_.empty() && vocabularies_.empty()) return;
  // The weights move to the very start, where every reader can see them.
  Block start;
  start.nodes = TakeComputableNodes(graph);
  Builder weights(start);
  ForEachNode(graph.body, [&](Node& node) {
    auto* generate = node.As<primitive::Generate>();
    if (generate == nullptr || generate->element.Contains(Op::kReduce)) return;
    weights.set_origin(node.origins[0]);
    generate->element = Rewrite(generate->element, [&](Expr part) {
      return part.op() == Op::kLoad ? Redirected(weights, part) : part;
    });
  });
  graph.body.nodes.splice(graph.body.nodes.begin(), start.nodes);
}

}  // namespace limber
