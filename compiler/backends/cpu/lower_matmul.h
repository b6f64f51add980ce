#pragma once

#include "compiler/backends/block_weights.h"
#include "compiler/backends/lowering.h"
#include "compiler/backends/packed_tables.h"
#include "compiler/backends/siblings.h"

namespace limber {

class MatMulLowering {
 public:
  MatMulLowering(Graph& graph, Precision precision);

  Lowered Lower(Builder& op, const composite::MatMul& matmul, Value result);

  // So that a tied embedding is stored once. This comes after all the products.
  void ReadTablesFromPanels(Graph& graph) { tables_.Redirect(graph); }

 private:
  // Each gives the result's element for each batch, row and column, over their loop variables.
  Expr CallTiles(Builder& op, const composite::MatMul& matmul, const Shape& sizes);
  Expr CallBlocks(Builder& op, const composite::MatMul& matmul, const Shape& sizes);

  Value WeightsOfFamily(Builder& op, const composite::MatMul& matmul);
  bool RoundsToBlocks(const composite::Factor& weights) const;
  BlockWeights BlocksOf(Builder& op, const composite::MatMul& matmul);

  Precision precision_;
  bool is_decoder_;
  Siblings siblings_;  // whose left factor is rounded to pairs once
  PackedTables tables_;
};

}  // namespace limber
