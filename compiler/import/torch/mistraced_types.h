#pragma once

#include "compiler/import/torch/program.h"

namespace limber::torch_import {

// PyTorch's tracer gives a few results the wrong dtype: the counts of `unique` and `bincount` get
// that of the input. This corrects their records and those of what is computed from them, and
// refuses a node for which it cannot tell the type.
void CorrectMistracedTypes(FxGraph& graph);

}  // namespace limber::torch_import
