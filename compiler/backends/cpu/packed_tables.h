#pragma once

#include <functional>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "compiler/backends/cpu/block_weights.h"

// A matrix that a product has packed may have other readers, as a tied embedding has. They are
// given the packed form, so that it is stored once.
namespace limber {

// A constant matrix, seen as the right factor of a product.
struct Table {
  Dim depth() const { return tensor.dim(1 - column_axis); }
  Dim columns() const { return tensor.dim(column_axis); }

  Value tensor;
  int column_axis;
};

// The table that all of `right`, [1, depth, columns], is a view of.
std::optional<Table> TableBehind(Value right);

class PackedTables {
 public:
  using Reader = std::function<Expr(Expr k, Expr column)>;

  explicit PackedTables(Graph& graph) : graph_(graph) {}

  // Adds nodes where every reader of a table can see them.
  Builder Start(Origin origin) const;

  // `reader` gives the table's very elements.
  void Add(const Table& table, Reader reader);

  // If the table's columns are a vocabulary, its embedding gets this precision too, tied or not.
  BlockWeights Round(const Table& table, int bits, Origin origin);

  // Rewrites the readers.
  void Redirect();

 private:
  struct Packed {
    int column_axis;
    Reader reader;
  };
  struct Vocabulary {
    Table table;
    int bits;
    BlockWeights weights;
  };

  BlockWeights Rounded(const Table& table, int bits, Origin origin) const;
  const BlockWeights* EmbeddingFor(Expr load, Origin origin);
  Expr Redirected(Expr load, Origin origin);

  Graph& graph_;
  absl::flat_hash_map<Value, Packed> exact_;
  std::vector<Vocabulary> vocabularies_;
  absl::flat_hash_map<Value, BlockWeights> embeddings_;
};

}  // namespace limber
