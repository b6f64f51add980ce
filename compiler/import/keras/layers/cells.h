#pragma once

#include <functional>
#include <vector>

#include "compiler/import/keras/layer_config.h"
#include "compiler/ops/recurrent.h"

namespace limber::keras_import {

// What a recurrent layer does at each step, run over whole sequences.
struct RecurrentCell {
  bool has_cell_state;
  // As Recur: `x` and the outputs are [steps, batch, ...], and the rest may be absent.
  std::function<RecurrentResult(Builder& op, Value x, Value lengths, const RecurrentState& initial)>
      run;

  int state_count() const { return has_cell_state ? 2 : 1; }
};

// The variables lie under `attribute`: "cell" for a layer such as LSTM, and "" for an LSTMCell.
RecurrentCell ReadCell(LayerConfig& config, Cell kind, std::string_view attribute);
RecurrentCell ReadConvolutionalCell(LayerConfig& config, int rank);

// The cell that an RNN holds as `entry`, or the several that are stacked there.
std::vector<RecurrentCell> ReadCells(LayerConfig& holder, const Json& entry,
                                     std::string_view attribute);

}  // namespace limber::keras_import
