#pragma once

#include "compiler/import/torch/program.h"

namespace limber::torch_import {

// run_decompositions() spells attention's softmax, which gives zeros for a fully masked row, with a
// second reduction over the scores. That would keep attention from being fused, so this makes it
// one _safe_softmax again.
void RecomposeSafeSoftmax(FxGraph& graph);

}  // namespace limber::torch_import
