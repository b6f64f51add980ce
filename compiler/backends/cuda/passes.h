#pragma once

#include "compiler/ir/graph.h"

// The GPU's own passes, each in the file of its name. They run last, in this order.
namespace limber {

// A launch costs more than reading a few rows again, so this fuses a residual into its norm, a
// norm into its products, and biases and rotations into an attention.
void FuseIntoKernels(Graph& graph);

// Gives each call of the products kernel the calls of cuBLASLt that serve many rows. With few
// rows their tensors are empty, so nothing is launched.
void AddLibraryProducts(Graph& graph);

// Lets many blocks share a long reduction that has few results, such as a softmax over a
// vocabulary, by reducing parts of it first. In other runs there are no parts.
void SplitWideReductions(Graph& graph);

// Where a tensor is needed as it is and in 16 bits, lets one kernel store both.
void StoreCastsAlongside(Graph& graph);

// Puts each kernel on the GPU, unless it has no form there or only works out a size from a few
// numbers, and adds the Transfers that this takes.
void PlaceOnGpu(Graph& graph);

}  // namespace limber
