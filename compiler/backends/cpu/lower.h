#pragma once

#include "compiler/backends/cpu/tiled_product.h"
#include "compiler/backends/lowering.h"

// Each calls the routine for one kind of Composite. They are in the files of their names.
namespace limber {

class MatMulLowering {
 public:
  MatMulLowering(Graph& graph, Precision precision) : graph_(graph), precision_(precision) {}

  Lowered Lower(Builder& op, const composite::MatMul& matmul, Value result);

  // So that a tied embedding is stored once, whatever else reads a packed matrix reads the panels.
  void ReadPanels();

 private:
  // A constant matrix that now also lies in panels.
  struct PackedMatrix {
    Value panels;
    int column_axis;
  };

  // Absent unless `right` is a whole constant matrix, which the product has not rounded.
  Value PackForAll(Value right, const TiledProduct& product, Origin origin);
  Expr Repacked(Expr load) const;

  Graph& graph_;
  Precision precision_;
  absl::flat_hash_map<Value, PackedMatrix> packed_;
};

Lowered LowerConvolution(Builder& op, const composite::Convolution& convolution, Value result,
                         Precision precision);

Lowered LowerRecurrent(Builder& op, const composite::Recurrent& layer, const Values& results,
                       Precision precision);

// The rest serve every target.
Lowered LowerForest(Builder& op, const composite::Forest& forest, Value result);

// These two are in lower_selection.cc.
Lowered LowerSuppression(Builder& op, const composite::Suppression& suppression, Value result);
void LowerSorts(Graph& graph);

}  // namespace limber
