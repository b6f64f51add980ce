#pragma once

#include "compiler/ir/graph.h"
#include "compiler/target.h"

// Each pass is one function in the file of its name. compiler/compiler.cc puts them in order.
namespace limber {

// Replaces each load from a view, or from a tensor that is a cheap formula of its index, by what it
// stands for.
void InlineViews(Graph& graph);

// Makes equal constants one, and equal Generates too.
void ShareEqualValues(Graph& graph);

void RemoveDeadNodes(Graph& graph);

// Appends in place to each state or carried value whose next value continues its last one, such as
// a KV cache.
void GrowInPlace(Graph& graph);

// Finds matmul, any element-wise function, softmax, matmul, and calls the tuned routine.
void MatchAttention(Graph& graph, const Target& target);

// These call the tuned routines for float32 Composites: "convolution" in up to three dimensions,
// "lstm" and "gru", and "suppress".
void MatchConvolution(Graph& graph, const Target& target);
void MatchRecurrent(Graph& graph);
void MatchSuppression(Graph& graph);

// Replaces each Composite that is left by its definition.
void ExpandComposites(Graph& graph);

// Calls the tuned routine for each float32 sum of products, and packs its weights.
void MatchMatMul(Graph& graph, const Target& target);

void LowerSorts(Graph& graph);

// Stores each tensor with its axes in the order of its main operand's, behind a view.
void AssignLayouts(Graph& graph);

// Lets tuned routines read matrices where they lie, instead of from a dense copy.
void ReadMatricesInPlace(Graph& graph);

// Computes now, with generated code, what depends on constants alone. It covers the graph's general
// version too, so that the two share their weights.
void PrecomputeConstants(Graph& graph);

// Computes a tensor within its one consumer, where that repeats little or no work.
void FuseProducers(Graph& graph);

// Stores a tensor that its consumers broadcast, such as RoPE's tables, in the order that they read
// it.
void OrientTables(Graph& graph);

// Stores a small tensor that a kernel would gather from again and again, such as the mean of each
// channel's group, once for each position of the kernel's innermost loop.
void ExpandTables(Graph& graph);

// Moves the element-wise consumer of a tuned routine into the hook that stores the routine's tiles.
void FuseEpilogues(Graph& graph);

// Replaces each copy that keeps the order of the elements by an Alias.
void AliasReshapes(Graph& graph);

// Puts each kernel on the GPU, unless it has no form there or only works out a size from a few
// numbers, and adds the Transfers that this takes.
void PlaceOnGpu(Graph& graph);

}  // namespace limber
