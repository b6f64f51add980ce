// An embedding with `max_norm` shrinks the rows of its own table that it is about to read.

#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/norms.h"

namespace limber::torch_import {
namespace {

Outputs AdaptEmbeddingRenorm(Builder& op, AtenNode& node) {
  constexpr double kEpsilon = 1e-7;
  const Value table = node.self();
  Expect(table.rank() == 2, "expected a table of rank 2, got ", table.type());
  const Value given = node.Tensor("indices");
  const Value indices = Reshape(op, given, {given.count()});
  const double limit = node.Float("max_norm");
  const Value rows = Gather(op, table, indices, 0);
  const Value norms = VectorNorm(op, rows, node.Float("norm_type"), {1});
  const Value shrunk = Map(op, rows, norms, [&](Expr x, Expr norm) {
    return x * Select(norm > limit, limit / (norm + kEpsilon), 1);
  });
  return ScatterNd(op, table, Unsqueeze(op, indices, {1}), shrunk, std::nullopt);
}

const AtenFamily kFamily("Indexing", {{"embedding_renorm", AdaptEmbeddingRenorm}});

}  // namespace
}  // namespace limber::torch_import
