#pragma once

#include "compiler/import/torch/program.h"

namespace limber::torch_import {

// Under torch.autocast, PyTorch converts operands as it runs, and the saved graph does not show it.
// This adds those conversions as nodes. They follow from the recorded dtypes of the results, and so
// are those of the device that the model was exported on.
void MakeAutocastsExplicit(FxGraph& graph);

}  // namespace limber::torch_import
