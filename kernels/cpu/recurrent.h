#pragma once

#include <cstdint>

#include "kernels/cpu/routines.h"

// The arguments of the "recurrent" routine. See routines.h for how it is called.
namespace limber::cpu {

// The most hidden units that it takes as bytes.
inline constexpr int64_t kMostByteUnits = 2048;

// One direction of a layer.
//
// From step lengths[b] on, sequence b's outputs are 0 and its state stays as it is. So in reverse
// it starts at its own last step, and with a length of 0 its final state is its initial one.
template <template <typename> typename As>
struct RecurrentCall {
  As<int64_t> steps;
  As<int64_t> batch;
  As<int64_t> hidden;
  As<int64_t> reverse;  // 0 or 1
  As<RecurrentCell> cell;
  // Located by step, each [batch, gates * hidden]: x times W, plus both biases, but for
  // `reset_bias`.
  As<Matrices> inputs;
  As<Matrices> outputs;  // located by step, each [batch, hidden]
  // A packed matrix in which each panel of units has every gate. For float32, from ONNX's R, with 0
  // past the end:
  //   weights[panel][gate][k][lane] = R[gate * hidden + panel * 16 + lane][k]
  As<const void*> weights;
  // [hidden], or null for zeros: the hidden gate's recurrent bias, for kGruLinearBeforeReset.
  As<const float*> reset_bias;
  As<const int64_t*> lengths;  // [batch], or null for all steps
  // [batch, hidden], like the next three. Null stands for zeros, and spares the first product.
  As<const float*> initial_hidden;
  As<const float*> initial_cell;  // for LSTM; null stands for zeros
  As<float*> final_hidden;
  As<float*> final_cell;  // for LSTM
  As<float*> workspace;   // [3, batch, hidden]
  // Each [panels, gates, kPanelWidth]. The first is for integer weights. The second is for a tile
  // of bytes, for which each step rounds each sequence's state to 8 bits.
  As<const float*> weight_scales;
  As<const int32_t*> weight_sums;
};
using RecurrentArguments = RecurrentCall<Plain>;

}  // namespace limber::cpu
