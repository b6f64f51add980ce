#pragma once

#include "compiler/backends/cuda/calls.h"
#include "compiler/backends/lowering.h"
#include "compiler/backends/packed_tables.h"
#include "compiler/backends/siblings.h"

namespace limber {

class GpuMatMulLowering {
 public:
  GpuMatMulLowering(Graph& graph, Precision precision);

  Lowered Lower(Builder& op, const composite::MatMul& matmul, Value result);

  // So that a tied embedding is stored once. This comes after all the products.
  void ReadTablesFromBlocks(Graph& graph) { tables_.Redirect(graph); }

 private:
  // Whether the weights stay as narrow as they are, and few rows get a generated kernel.
  bool SuitsProductsKernel(const composite::MatMul& matmul) const;

  // Each gives the result's element for each batch, row and column, over their loop variables.
  Expr CallProductsKernel(Builder& op, const composite::MatMul& matmul, const Shape& sizes);
  Expr CallWithSiblings(Builder& op, const composite::MatMul& matmul, const Siblings::Member& own,
                        const Shape& sizes);

  BlockWeights::Parts BlocksOf(Builder& op, const composite::Factor& weights);

  Precision precision_;
  bool is_decoder_;
  Siblings siblings_;  // whose weights cuBLASLt takes side by side
  PackedTables tables_;
};

}  // namespace limber
