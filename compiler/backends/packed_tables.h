#pragma once

#include <functional>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "compiler/backends/block_weights.h"

namespace limber {

// A matrix that a product has packed may have other readers, as a tied embedding has. They are
// given the packed form, so that it is stored once.
class PackedTables {
 public:
  using Reader = std::function<Expr(DType dtype, Expr k, Expr column)>;

  // For both, `right` is a product's constant factor, [1, depth, columns]. They do nothing unless
  // it is a view of a whole matrix.

  // `reader` gives the matrix's very elements.
  void AddExact(Value right, Reader reader);

  // If the columns are a vocabulary, its embedding gets this precision too, tied or not.
  void AddRounded(Value right, const BlockWeights& weights);

  // Rewrites the readers, after all the products.
  void Redirect(Graph& graph);

 private:
  struct Table {
    Dim depth() const { return tensor.dim(1 - column_axis); }
    Dim columns() const { return tensor.dim(column_axis); }
    bool HasElementsOf(const Table& other) const;

    Value tensor;
    int column_axis;
  };

  using Exact = std::pair<Table, Reader>;

  static std::optional<Table> TableBehind(Value right);

  const Exact* ExactFor(Expr load);
  const BlockWeights* EmbeddingFor(Builder& weights, Expr load);
  Expr Redirected(Builder& weights, Expr load);

  absl::flat_hash_map<Value, Exact> exact_;
  Values exact_in_order_;  // so that the choice among copies does not depend on addresses
  std::vector<std::pair<Table, BlockWeights>> vocabularies_;
  absl::flat_hash_map<Value, BlockWeights> embeddings_;
};

}  // namespace limber
