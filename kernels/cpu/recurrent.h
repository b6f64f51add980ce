#pragma once

#include <cstdint>

#include "kernels/cpu/routines.h"

// The arguments of the "lstm" and "gru" routines. See routines.h for how they are called.
namespace limber::cpu {

// One direction of a layer with ONNX's default activations and order of gates: input, output,
// forget and cell for LSTM (without peepholes or clipping); update, reset and hidden for GRU.
//
// From step lengths[b] on, sequence b's outputs are 0 and its state stays as it is. So in reverse
// it starts at its own last step, and with a length of 0 its final state is its initial one.
struct RecurrentArguments {
  int64_t steps;
  int64_t batch;
  int64_t hidden;
  int64_t reverse;              // 0 or 1
  int64_t linear_before_reset;  // 0 or 1, for GRU
  // Located by step, each [batch, gates * hidden]: x times W, plus both biases, but for
  // `reset_bias`.
  Matrices inputs;
  Matrices outputs;  // located by step, each [batch, hidden]
  // [ceil(hidden / kPanelWidth)][gates][hidden][kPanelWidth]. From ONNX's R, with 0 past the end:
  //   weights[panel][gate][k][lane] = R[gate * hidden + panel * 16 + lane][k]
  const float* weights;
  // [hidden], or null for zeros: the hidden gate's recurrent bias, only with linear_before_reset.
  const float* reset_bias;
  const int64_t* lengths;  // [batch], or null for all steps
  // [batch, hidden], like the next three. Null stands for zeros, and spares the first product.
  const float* initial_hidden;
  const float* initial_cell;  // for LSTM; null stands for zeros
  float* final_hidden;
  float* final_cell;  // for LSTM
  float* workspace;   // [3, batch, hidden]
};

}  // namespace limber::cpu
