#pragma once

#include "compiler/backend.h"
#include "compiler/ir/graph.h"

// Each pass is one function in the file of its name. compiler/compiler.cc puts them in order.
namespace limber {

// Where all readers of a tensor want one position of an axis, such as the last token, computes only
// that position.
void NarrowToDemand(Graph& graph);

// Lets the values between the operators of a 16-bit model stay float32. A cast still rounds, and so
// does what is returned, compared or made an integer.
void KeepFloat32(Graph& graph);

// Stores each large float32 constant in 16 bits, if that loses nothing. It covers the graph's
// general version too, so that the two share their weights.
void NarrowConstants(Graph& graph);

// Replaces each load from a view, from a tensor that is a cheap formula of its index, or from one
// that only widens a narrower tensor, by what it stands for.
void InlineViews(Graph& graph);

// Makes equal constants one, and equal Generates too.
void ShareEqualValues(Graph& graph);

void RemoveDeadNodes(Graph& graph);

// Appends in place to each state or carried value whose next value continues its last one, such as
// a KV cache.
void GrowInPlace(Graph& graph);

// Moves out of each loop the values that it carries unchanged, and what it computes from those
// alone.
void HoistInvariants(Graph& graph);

// Computes a tensor only once along the axes that its elements do not depend on, behind a view.
void ShrinkBroadcasts(Graph& graph);

// Which masks leave a key no weight. A product could in theory make up for a finite one, such as
// -10000.
enum class Masks : uint8_t { kOnlyLowest, kAlsoFinite };

// Makes a composite::Attention of matmul, any element-wise function, softmax and matmul.
void RecognizeAttention(Graph& graph, Masks masks);

// Where masks keep the padding of a batch from every result, computes the other rows alone.
void PackLiveRows(Graph& graph);

// Stores as float16 each state that grows, and that an attention reads as its keys or values. It
// covers the graph's general version too, so that the two share their states.
void NarrowCaches(Graph& graph);

// Finds what the factors of convolutions and recurrent layers are made from: integers with their
// scales and zero points, floats of 16 bits, constants.
void RecognizeFactors(Graph& graph);

// Makes a composite::MatMul of each sum of products, and finds the same for its factors.
void RecognizeMatMul(Graph& graph);

// Stores each tensor with its axes in the order of its main operand's, behind a view.
void AssignLayouts(Graph& graph);

// Lets tuned routines read matrices where they lie, instead of from a dense copy.
void ReadMatricesInPlace(Graph& graph, const Backend& backend);

// Computes now, with generated code, what depends on constants alone. It covers the graph's general
// version too, so that the two share their weights.
void PrecomputeConstants(Graph& graph, const Backend& backend);

// Computes a tensor within its one consumer, where that repeats little or no work.
void FuseProducers(Graph& graph);

// The same for what only pays on some target: into the hooks of calls, and however many tensors a
// row-wise kernel then reads again.
using Admits = absl::FunctionRef<bool(const Node& producer, const Node& consumer)>;
void FuseProducersWhere(Graph& graph, Admits admits);

// Lets threads share a long reduction that has few results, by reducing parts of it first.
void SplitLongReductions(Graph& graph);

// Stores a tensor that its consumers broadcast, such as RoPE's tables, in the order that they read
// it.
void OrientTables(Graph& graph);

// Stores a small tensor that a kernel would gather from again and again, such as the mean of each
// channel's group, once for each position of the kernel's innermost loop.
void ExpandTables(Graph& graph);

// Moves the element-wise consumer of a tuned routine into the hook that stores the routine's tiles.
void FuseEpilogues(Graph& graph, const Backend& backend);

// Where integer sums are quantised again, multiplies instead of dividing. Where a kernel
// dequantises what it has just quantised, stays in float32.
void SimplifyRequantization(Graph& graph);

// Replaces each copy that keeps the order of the elements by an Alias.
void AliasReshapes(Graph& graph);

}  // namespace limber
