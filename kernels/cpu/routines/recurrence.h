#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/abi.h"
#include "kernels/cpu/recurrent.h"
#include "kernels/cpu/routines/state_product.h"
#include "kernels/cpu/routines/tasks.h"

// The loop over steps that LSTM and GRU share.
namespace limber::cpu {

// A vector of one sequence's hidden units, at one step.
struct Units {
  int64_t column;
  int64_t at;     // in a [batch, hidden] tensor
  int64_t count;  // of the lanes that exist, or more
  int64_t hidden;
  const float* inputs;
  const float* products;
  const float* previous_hidden;

  LIMBER_INLINE Vector Input(int gate) const { return LoadFirst(inputs + gate * hidden, count); }
  LIMBER_INLINE Vector Product(int gate) const { return Load(products + gate * kPanelWidth); }
  LIMBER_INLINE Vector Sum(int gate) const { return Input(gate) + Product(gate); }
  LIMBER_INLINE Vector Read(const float* state) const { return LoadFirst(state + at, count); }
  LIMBER_INLINE void Write(Vector v, float* state) const { StoreFirst(v, state + at, count); }
};

// Starts a [batch, hidden] state.
inline void Initialize(const RecurrentArguments& a, const float* initial, float* state) {
  if (initial == nullptr) return FillFloats(0, a.batch * a.hidden, state);
  CopyFloats(initial, a.batch * a.hidden, state);
}

// A step has one or two phases, each a product with some gates' weights. `Gating` provides
//   kGates and kPhases;
//   Gates(phase), a Range;
//   Advance(units), which ends the last phase and returns the new hidden state;
// and with two phases,
//   Prepare(units), which ends the first and writes left_operand() for the second.
// The first part of the workspace is not the gating's.
template <typename Inner, typename Gating>
class Recurrence {
 public:
  Recurrence(const abi::Launch* launch, const RecurrentArguments& a, const Gating& gating)
      : launch_(launch), a_(a), gating_(gating), panels_(CeilDiv(a.hidden, kPanelWidth)) {}

  void Run() const {
    if (a_.batch == 0 || a_.hidden == 0) return;
    Initialize(a_, a_.initial_hidden, HiddenBefore(0));
    const int64_t weights = panels_ * kPanelWidth * Gating::kGates * a_.hidden / Inner::kDepthStep;
    // Loading a weight takes about as long as using it for three sequences.
    const double cycles =
        static_cast<double>(weights) * static_cast<double>(a_.batch + 3) / kProductsPerCycle;
    const int64_t by_units = std::min(ThreadsFor(launch_, cycles / Gating::kPhases), panels_);
    const int64_t by_sequences =
        std::min(ThreadsFor(launch_, cycles * static_cast<double>(a_.steps)), a_.batch);
    // Threads that take whole sequences never wait for each other, but each needs all the weights.
    const bool can_share = weights <= kCachedWeights || a_.batch >= 4 * kTileRows * by_sequences;
    if (by_units == 1 || (by_sequences >= by_units && can_share)) {
      const Split sequences(a_.batch, by_sequences);
      ParallelFor<Scratch>(launch_, by_sequences, [&](int64_t task, Scratch& scratch) {
        ForEachPhase(cycles, [&](int64_t turn, int phase) {
          RunPhase(turn, phase, sequences[task], {0, panels_}, scratch);
        });
      });
    } else {
      const Split panels(panels_, by_units);
      ForEachPhase(cycles, [&](int64_t turn, int phase) {
        ParallelFor<Scratch>(launch_, by_units, [&](int64_t task, Scratch& scratch) {
          RunPhase(turn, phase, {0, a_.batch}, panels[task], scratch);
        });
      });
    }
  }

 private:
  static constexpr int64_t kCachedWeights = 96 * 1024;

  static constexpr int64_t kBlockTiles = 32;

  struct Scratch {
    StateProduct<Inner> tiles[kBlockTiles];
  };

  // The state goes back and forth between two tensors, and ends in the right one.
  float* HiddenBefore(int64_t turn) const {
    return (a_.steps - turn) % 2 == 0 ? a_.final_hidden : a_.workspace;
  }

  LIMBER_INLINE void ForEachPhase(double cycles_per_turn, auto run) const {
    StopCheck stops(launch_);
    for (int64_t turn = 0; turn < a_.steps && !stops.After(static_cast<int64_t>(cycles_per_turn));
         ++turn) {
      for (int phase = 0; phase < Gating::kPhases; ++phase) run(turn, phase);
    }
  }

  LIMBER_INLINE void RunPhase(int64_t turn, int phase, Range sequences, Range panels,
                              Scratch& scratch) const {
    const Split blocks = Split::AtMost(sequences.size, kBlockTiles * kTileRows);
    for (int64_t b = 0; b < blocks.pieces() && (b == 0 || !ShouldStop(launch_)); ++b)
      RunBlock(turn, phase, {sequences.begin + blocks[b].begin, blocks[b].size}, panels, scratch);
  }

  __attribute__((noinline)) void RunBlock(int64_t turn, int phase, Range sequences, Range panels,
                                          Scratch& scratch) const {
    const int64_t step = a_.reverse != 0 ? a_.steps - 1 - turn : turn;
    const float* const inputs = a_.inputs.locate(launch_, step);
    float* const outputs = a_.outputs.locate(launch_, step);
    const float* const previous = HiddenBefore(turn);
    float* const next = HiddenBefore(turn + 1);
    const float* left = previous;
    if constexpr (Gating::kPhases == 2) left = phase == 0 ? previous : gating_.left_operand();
    const int64_t depth = turn == 0 && a_.initial_hidden == nullptr ? 0 : a_.hidden;
    const Range gates = Gating::Gates(phase);
    const Split tiles = Split::AtMost(sequences.size, kTileRows);
    for (int64_t t = 0; t < tiles.pieces(); ++t) {
      scratch.tiles[t].Prepare(left + (sequences.begin + tiles[t].begin) * a_.hidden, tiles[t].size,
                               a_.hidden, depth);
    }
    // Each turn starts with the weights that the last one ended on, which are still in the cache.
    const int64_t direction = turn % 2 == 0 ? 1 : -1;
    int64_t panel = direction == 1 ? panels.begin : panels.end() - 1;

    alignas(abi::kAlignment) float products[kTileRows][kStripWidth];
    StopCheck stops(launch_);
    for (int64_t done = 0; done < panels.size; ++done, panel += direction) {
      if (stops.After(sequences.size * depth)) return;
      for (int64_t t = 0; t < tiles.pieces(); ++t) {
        const Range rows = {sequences.begin + tiles[t].begin, tiles[t].size};
        scratch.tiles[t].MultiplyBy(a_, {panel * Gating::kGates + gates.begin, gates.size},
                                    products[0] + gates.begin * kPanelWidth);
        for (int64_t row = rows.begin; row < rows.end(); ++row) {
          const bool live = a_.lengths == nullptr || step < a_.lengths[row];
          for (int64_t lane = 0; lane < kPanelWidth; lane += kLanes) {
            const int64_t column = panel * kPanelWidth + lane;
            if (column >= a_.hidden) break;
            const Units units = {column,
                                 row * a_.hidden + column,
                                 a_.hidden - column,
                                 a_.hidden,
                                 inputs + row * a_.inputs.row_stride + column,
                                 products[row - rows.begin] + lane,
                                 previous};
            if constexpr (Gating::kPhases == 2) {
              if (phase == 0) {
                gating_.Prepare(units);
                continue;
              }
            }
            const Vector state = live ? gating_.Advance(units) : units.Read(previous);
            units.Write(state, next);
            StoreFirst(live ? state : Zeros(), outputs + row * a_.outputs.row_stride + column,
                       units.count);
          }
        }
      }
    }
  }

  const abi::Launch* launch_;
  const RecurrentArguments& a_;
  Gating gating_;
  int64_t panels_;
};

}  // namespace limber::cpu
