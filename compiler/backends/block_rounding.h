#pragma once

#include "compiler/ir/builder.h"

// Rounding weights, [1, depth, columns], to integers with a scale and a zero point for each block
// of a column. No data is at hand, so what the activations are like is read off the weights: the
// few features that are far larger than the rest meet weights that are unusually small or large.
namespace limber {

// Each is [depth].
struct DepthProfile {
  // The weights are divided by these, and the activations multiplied. That enlarges small
  // weights, which are then rounded more finely, and leaves all within 1.
  Value scales;
  Value importance;  // of a squared error
};
DepthProfile ProfileOf(Builder& op, Value weights);

struct BlockParameters {
  Expr scale;
  Expr zero_point;
};

// Of a cpu::CompactScale, as floats.
BlockParameters Expanded(Expr compact, int64_t bits);

// To 4 or 8 bits.
struct BlockRounding {
  // The cpu::CompactScale with the least error for the block that starts at depth `first`.
  Expr ScaleOf(Expr first, Expr column) const;
  Value depth_scales() const { return depths.scales; }

  // The int32 that a weight is stored as.
  Expr ValueOf(const Index& at, Expr compact) const;

  Expr Scaled(const Index& at) const { return Widen(weights[at]) * (1 / depths.scales[{at[1]}]); }
  // Less the zero point.
  Expr Nearest(Expr scaled, const BlockParameters& parameters) const;

  Value weights;
  DepthProfile depths;
  int bits;
};

// To 16 bits. All scales are powers of 2, so that nearly all bfloat16 weights stay as they are.
struct FineRounding {
  FineRounding(Builder& op, Value weights);

  // The bfloat16 scale of the block that starts at depth `first`.
  Expr ScaleOf(Expr first, Expr column) const;

  // The bits of the int16 that a weight is stored as.
  Expr ValueOf(const Index& at, Expr scale) const;

  // As in a DepthProfile, but without a limit, so features may have any units.
  Value depth_scales() const { return units; }

  Value weights;
  Value units;
};

}  // namespace limber
