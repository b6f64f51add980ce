#pragma once

#include "compiler/backends/cpu/tiled_product.h"
#include "compiler/backends/lowering.h"

// Each calls the routine for one kind of Composite. They are in the files of their names.
namespace limber {

Lowered LowerAttention(Builder& op, const composite::Attention& attention, Value result);

Lowered LowerConvolution(Builder& op, const composite::Convolution& convolution, Value result,
                         Precision precision);

Lowered LowerRecurrent(Builder& op, const composite::Recurrent& layer, const Values& results,
                       Precision precision);

// These three are in lower_rows.cc.
Lowered LowerSoftmax(Builder& op, const composite::Softmax& softmax, Value result);
Lowered LowerRunningSum(Builder& op, const composite::RunningSum& sum, Value result);
Lowered LowerFourier(Builder& op, const composite::Fourier& fourier, Value result);

// These three are in lower_selection.cc.
void LowerSorts(Graph& graph);
Lowered LowerTruePositions(Builder& op, const composite::TruePositions& search, Value result);
Lowered LowerSuppression(Builder& op, const composite::Suppression& suppression, Value result);

Lowered LowerForest(Builder& op, const composite::Forest& forest, Value result);

}  // namespace limber
