#pragma once

#include "compiler/import/onnx/plan.h"
#include "compiler/import/onnx/tensor_reader.h"

namespace limber::onnx_import {

// Makes a model with operators of kBlockedDomain ready for their adapters, which keep its images in
// the usual layout. It drops the reshapes that spell the blocks out, and tells each of those
// operators the size of a block, which depends on the processor that saved the file and is not
// stated in it.
//
// Refuses the model if that size is in doubt, or if another node would notice the layout.
void UnblockChannels(Plan& plan, TensorReader& tensors);

}  // namespace limber::onnx_import
