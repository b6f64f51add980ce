#include "compiler/import/keras/layers/cells.h"
#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/masked_steps.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/slicing.h"

namespace limber::keras_import {
namespace {

class Recurrent {
 public:
  Recurrent(LayerConfig& config, std::vector<RecurrentCell> cells)
      : cells_(std::move(cells)),
        dtype_(config.dtype()),
        gives_sequences_(config.Bool("return_sequences", false)),
        gives_state_(config.Bool("return_state", false)),
        goes_backwards_(config.Bool("go_backwards", false)),
        zeroes_skipped_(config.Bool("zero_output_for_mask", false)),
        passes_mask_on_(PassesMaskOn(config)) {
    config.Ignore({"unroll"});
    for (const RecurrentCell& cell : cells_) state_count_ += cell.state_count();
    if (config.Bool("stateful", false)) kept_ = config.SessionStates();
  }

  Tensors operator()(Builder& op, LayerCall& call) const {
    Value x = call.input().value();
    Expect(x.rank() >= 3 && !cells_.empty(), "expected [batch, steps, features], got ", x.type());
    Value mask = call.applied_mask(2);
    if (mask) mask = As(op, mask, DType::kBool);
    if (goes_backwards_) {
      x = Flip(op, x, 1);
      if (mask) mask = Flip(op, mask, 1);
    }
    const std::optional steps = mask ? std::optional(MaskedSteps(op, mask)) : std::nullopt;
    x = steps ? steps->Pack(op, x) : MoveAxis(op, x, 1, 0);

    const Value lengths = steps ? steps->lengths() : Value();
    const std::vector<Value*> kept = KeptStates(op, x);
    Values states = InitialStates(call, kept);
    x = RunCells(op, x, lengths, states);
    for (size_t i = 0; i < kept.size(); ++i) {
      // With the very sizes that the session has.
      *kept[i] = Reshape(op, As(op, states[i], kept[i]->dtype()), kept[i]->shape());
    }

    Value y = gives_sequences_ ? MoveAxis(op, x, 0, 1) : states.end()[-cells_.back().state_count()];
    if (steps) {
      y = steps->Unpack(op, x, zeroes_skipped_);
      if (!gives_sequences_) {
        op.Require(y.dim(1) > 0, "expected at least one step, got ", call.input().value().shape());
        y = SliceAt(op, y, 1, Max(y.dim(1) - 1, 0));
      }
    }
    Tensors outputs = {
        Tensor(As(op, y, dtype_), gives_sequences_ && passes_mask_on_ ? call.mask(2) : Value())};
    if (gives_state_) {
      for (Value final_state : states) outputs.emplace_back(As(op, final_state, dtype_));
    }
    return outputs;
  }

 private:
  // Gives the last cell's outputs, and advances `states`.
  Value RunCells(Builder& op, Value x, Value lengths, Values& states) const {
    auto state = states.begin();
    for (const RecurrentCell& cell : cells_) {
      const RecurrentResult result =
          cell.run(op, x, lengths, {state[0], cell.has_cell_state ? state[1] : Value()});
      x = result.outputs;
      *state++ = result.last.hidden;
      if (cell.has_cell_state) *state++ = result.last.cell;
    }
    return x;
  }

  std::vector<Value*> KeptStates(Builder& op, Value x) const {
    if (!kept_) return {};
    // This run only tells their types, and is dead code.
    Values samples(state_count_);
    RunCells(op, x, {}, samples);
    std::vector<Value*> kept;
    for (Value sample : samples) {
      Expect(sample.count().constant().has_value(), "expected a fixed size for the state, got ",
             sample.shape());
      kept.push_back(&kept_(kept.size(), sample.type()));
    }
    return kept;
  }

  Values InitialStates(LayerCall& call, const std::vector<Value*>& kept) const {
    Values states;
    for (const Tensor& given : call.tensors(1, "initial_state")) states.push_back(given.value());
    if (states.empty()) {
      for (const Value* state : kept) states.push_back(*state);
    }
    if (states.empty()) states.resize(state_count_);
    Expect(states.size() == state_count_, "expected ", state_count_, " initial states, got ",
           states.size());
    return states;
  }

  std::vector<RecurrentCell> cells_;
  DType dtype_;
  bool gives_sequences_;
  bool gives_state_;
  bool goes_backwards_;
  bool zeroes_skipped_;
  bool passes_mask_on_;
  size_t state_count_ = 0;
  LayerConfig::States kept_;  // by a stateful layer
};

template <Cell kKind>
Layer WithOwnCell(LayerConfig& config) {
  return Recurrent(config, {ReadCell(config, kKind, "cell")});
}

Layer Rnn(LayerConfig& config) {
  return Recurrent(config, ReadCells(config, config.Get("cell"), "cell"));
}

Layer ConvLstm(LayerConfig& config, int rank) {
  return Recurrent(config, {ReadConvolutionalCell(config, rank)});
}

}  // namespace

LayerKinds RecurrentKinds() {
  LayerKinds kinds = {
      {"GRU", WithOwnCell<Cell::kGru>},
      {"LSTM", WithOwnCell<Cell::kLstm>},
      {"RNN", Rnn},
      {"SimpleRNN", WithOwnCell<Cell::kPlain>},
  };
  AddForEachRank(kinds, "ConvLSTM$0D", ConvLstm);
  return kinds;
}

}  // namespace limber::keras_import
