#pragma once

#include "compiler/import/torch/archive.h"
#include "compiler/import/torch/program.h"

namespace limber::torch_import {

// Reads all but the elements of the stored tensors.
Program ReadProgram(Archive& archive);

}  // namespace limber::torch_import
