#include "compiler/backends/cpu/packed_tables.h"

#include "compiler/ir/constant_content.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/editing.h"

namespace limber {
namespace {

// A vocabulary has more entries than this many times its depth, and a table of positions has not.
constexpr int64_t kVocabularyRatio = 8;

// Of tables of one size. Some exporters store a tied matrix a second time, transposed.
bool HaveSameElements(const Table& a, const Table& b) {
  if (a.tensor.dtype() != b.tensor.dtype()) return false;
  if (a.column_axis == b.column_axis) return SameContent()(a.tensor, b.tensor);
  const size_t size = ByteSize(a.tensor.dtype());
  const int64_t rows = a.tensor.dim(0).constant_term();
  const int64_t columns = a.tensor.dim(1).constant_term();
  const std::string_view first = ContentOf(a.tensor);
  const std::string_view second = ContentOf(b.tensor);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      if (first.substr((row * columns + column) * size, size) !=
          second.substr((column * rows + row) * size, size))
        return false;
    }
  }
  return true;
}

}  // namespace

std::optional<Table> TableBehind(Value right) {
  const Shape& shape = right.shape();
  const Expr element = *ElementOf(right);
  if (element.op() != Op::kLoad || !element.tensor().is_constant() || shape[0] != 1)
    return std::nullopt;
  for (const Axes& order : {Axes{1, 2}, Axes{2, 1}}) {
    if (IndexOf(element) == LoopIndex(shape).Pick(order) &&
        element.tensor().shape() == shape.Pick(order))
      return Table{element.tensor(), order[0] == 2 ? 0 : 1};
  }
  return std::nullopt;
}

Builder PackedTables::Start(Origin origin) const {
  Builder start(graph_.body, graph_.body.nodes.begin());
  start.set_origin(origin);
  return start;
}

void PackedTables::Add(const Table& table, Reader reader) {
  exact_.try_emplace(table.tensor, Packed{table.column_axis, std::move(reader)});
}

BlockWeights PackedTables::Rounded(const Table& table, int bits, Origin origin) const {
  Builder start = Start(origin);
  const Shape shape = {1, table.depth(), table.columns()};
  const Index at = LoopIndex(shape).Pick(table.column_axis == 0 ? Axes{2, 1} : Axes{1, 2});
  return BlockWeights::Rounding(start, start.Materialize(shape, table.tensor[at]), bits);
}

BlockWeights PackedTables::Round(const Table& table, int bits, Origin origin) {
  const BlockWeights weights = Rounded(table, bits, origin);
  if ((table.columns() > kVocabularyRatio * table.depth()).proved())
    vocabularies_.push_back({table, bits, weights});
  return weights;
}

// Null unless `load` looks up a row of floats for a word of some vocabulary.
const BlockWeights* PackedTables::EmbeddingFor(Expr load, Origin origin) {
  const Value tensor = load.tensor();
  if (!tensor.is_constant() || tensor.rank() != 2 || !IsFloat(tensor.dtype()) ||
      load.operand(0).size())
    return nullptr;
  if (const auto known = embeddings_.find(tensor); known != embeddings_.end())
    return &known->second;
  const Table embedding = {tensor, 0};
  for (const auto& [table, bits, weights] : vocabularies_) {
    if (table.depth() != embedding.depth() || table.columns() != embedding.columns()) continue;
    const bool is_tied = HaveSameElements(table, embedding);
    return &embeddings_.emplace(tensor, is_tied ? weights : Rounded(embedding, bits, origin))
                .first->second;
  }
  return nullptr;
}

Expr PackedTables::Redirected(Expr load, Origin origin) {
  if (const auto found = exact_.find(load.tensor()); found != exact_.end()) {
    const auto& [column_axis, reader] = found->second;
    return reader(load.operand(1 - column_axis), load.operand(column_axis));
  }
  const BlockWeights* embedding = EmbeddingFor(load, origin);
  return embedding == nullptr
             ? load
             : Cast(load.dtype(), embedding->RoundedAt(load.operand(1), load.operand(0)));
}

void PackedTables::Redirect() {
  if (exact_.empty() && vocabularies_.empty()) return;
  const ComputableValues computable(graph_);
  ForEachNode(graph_.body, [&](Node& node) {
    if (!node.As<primitive::Generate>() || computable.Contains(node.result())) return;
    ForEachExpr(node, [&](Expr& expr) {
      if (expr.Contains(Op::kReduce)) return;
      expr = Rewrite(expr, [&](Expr part) {
        return part.op() == Op::kLoad ? Redirected(part, node.origins[0]) : part;
      });
    });
  });
}

}  // namespace limber
