#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "compiler/ir/builder.h"

namespace limber {

// The gates lie in ONNX's order: update, reset and hidden for a GRU; input, output, forget and cell
// for an LSTM.
enum class Cell : uint8_t { kPlain, kGru, kLstm };

int GateCount(Cell cell);

struct RecurrentOptions {
  Cell cell = Cell::kPlain;
  bool reverse = false;
  // Empty for the usual ones. A plain cell has one (tanh). A GRU has one for its gates (sigmoid)
  // and one for its candidate (tanh), and an LSTM those and one for its output (tanh).
  std::vector<std::function<Expr(Expr)>> activations;
  std::optional<double> clip;        // of what goes into the gates
  bool couple_input_forget = false;  // of an LSTM: forget = 1 - input
  bool linear_before_reset = false;  // of a GRU
  // Of an LSTM: at each step, the recurrent weights multiply the hidden state rounded to bytes.
  bool quantizes_state = false;
};

// All but the first two may be left out.
struct RecurrentWeights {
  Value input;        // [gates * hidden, features]
  Value hidden;       // [gates * hidden, hidden]
  Value input_bias;   // [gates * hidden]
  Value hidden_bias;  // [gates * hidden]
  Value peepholes;    // [3 * hidden]: input, output and forget
  // [projected, hidden], of an LSTM. Its hidden state and outputs then have the size `projected`,
  // as has the last axis of `hidden`.
  Value projection;
};

// Each is [batch, hidden]. Only an LSTM has a cell.
struct RecurrentState {
  Value hidden;
  Value cell;
};

struct RecurrentResult {
  Value outputs;  // [steps, batch, hidden]
  RecurrentState last;
};

// One direction of a layer over `x`, [steps, batch, features]. An initial state that is left out is
// 0. Past its entry in `lengths`, if those are given, a sequence gives 0 and keeps its state.
//
// With the usual activations and no peepholes, projection, clipping, coupling or quantising, the
// steps are a composite::Recurrent in the ComputeType.
RecurrentResult Recur(Builder& op, Value x, const RecurrentWeights& weights, Value lengths,
                      const RecurrentState& initial, const RecurrentOptions& options);

}  // namespace limber
