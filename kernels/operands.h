#pragma once

#include <cstdint>

// What the compiler and the routines of every target agree on.
namespace limber {

// The arguments of a routine are declared once, as a struct whose fields are `As<T>`. The routine
// reads the Plain form. The compiler fills the Symbolic one, of compiler/backends/routine_call.h.
template <typename T>
using Plain = T;

// Output position o reads input positions o * stride - padding + k * dilation for k < kernel. Those
// outside the input count as 0, so `output` implies the padding at the far end. Saved GPU programs
// depend on this layout.
template <template <typename> typename As>
struct ConvolutionAxisOf {
  As<int64_t> input;
  As<int64_t> output;
  As<int64_t> kernel;
  As<int64_t> stride;    // at least 1
  As<int64_t> dilation;  // at least 1
  As<int64_t> padding;   // before the first position; may be negative
};
using ConvolutionAxis = ConvolutionAxisOf<Plain>;

// The softmax of a row is NaN if all its scores are minus infinity, which is to say masked, or if
// one is NaN or plus infinity. This says which such rows have weights of 0 instead.
enum class ZeroedRows : int64_t { kNone, kMasked, kAll };

// With ONNX's default activations and order of gates: input, output, forget and cell for LSTM
// (without peepholes or clipping); update, reset and hidden for GRU.
enum class RecurrentCell : int64_t { kLstm, kGru, kGruLinearBeforeReset };

}  // namespace limber
