#pragma once

#include <functional>

#include "compiler/ops/recurrent.h"

namespace limber {

struct ConvolutionalLstmOptions {
  std::function<Expr(Expr)> gate;
  std::function<Expr(Expr)> activation;  // of the candidate and of the output
};

// An LSTM whose state is an image, [batch, channels, spatial axes...], and is convolved by
// `weights`, [4 * channels, channels, kernel...]. `inputs` is the inputs' share of the gates,
// [steps, batch, 4 * channels, spatial axes...], in the order input, forget, candidate and output.
// The rest is as for Recur.
RecurrentResult ConvolutionalLstm(Builder& op, Value inputs, Value weights, Value lengths,
                                  const RecurrentState& initial,
                                  const ConvolutionalLstmOptions& options);

}  // namespace limber
