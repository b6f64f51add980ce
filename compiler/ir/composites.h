#pragma once

#include <string_view>
#include <variant>

#include "compiler/ir/value.h"
#include "kernels/operands.h"

// The operations that a back end may know something faster for. Each is the same for any target.
namespace limber::composite {

// One side of a sum of products: (values - zero_point) * scale.
//
// The last two have the rank of `values` and broadcast to it. Only integers have them, and either
// may be absent. Integers without a scale give integer sums.
struct Factor {
  Value values;
  Value zero_point;  // of the values' type
  Value scale;       // float32
  bool is_constant = false;
  // If 0, the scale and the zero point are the same throughout a sum. Otherwise they are so within
  // each run of this many terms, which only a MatMul's constant right factor may have.
  Dim block = 0;

  DType dtype() const { return values.dtype(); }
  Factor Unscaled() const { return {values, zero_point, {}, is_constant, block}; }
  bool gives_integers() const { return !IsFloat(dtype()) && !scale; }
};

struct Softmax {
  static constexpr std::string_view kName = "softmax";

  Value input;
  Dim axis;
  ZeroedRows zeroed_rows = ZeroedRows::kNone;
};

// The three lists share out the result's axes. Each list counts as one axis, in row-major order.
struct MatMul {
  static constexpr std::string_view kName = "matmul";

  Factor left;   // [batches, rows, depth]
  Factor right;  // [batches, depth, columns]
  Axes batch_axes;
  Axes row_axes;
  Axes column_axes;
  bool allows_bytes = false;  // see primitive::Generate
};

// softmax(scores) x value, in float32, where a batch is one head of one sequence. The result's axes
// are shared out as for MatMul.
struct Attention {
  static constexpr std::string_view kName = "attention";

  Value query;     // [batches, queries, depth]
  Value key;       // [batches, keys, depth]
  Value value;     // [batches, keys, features]
  Value scale;     // a scalar of at most 1 in magnitude
  Value products;  // [batches, queries, keys]: scale * query x transpose(key)
  Value scores;    // a Generate of that shape, which reads the products only at its own index
  // int64 [batches, queries, 1], or both absent. Keys before the first or from the end on are
  // masked, and have no weight unless all keys are.
  Value first_keys;
  Value key_ends;
  ZeroedRows zeroed_rows = ZeroedRows::kNone;
  Axes batch_axes;
  Axes query_axes;
  Axes feature_axes;
};

// Gives [batch, windows..., filters] in a ComputeType. The lists have an entry for each spatial
// axis.
struct Convolution {
  static constexpr std::string_view kName = "convolution";

  Factor input;    // [batch, channels, image...], with one scale and zero point for all
  Factor filters;  // [filters, channels / groups, taps...]
  Dim groups;
  Shape strides;
  Shape dilations;
  Shape padding;  // before the first position
};

// One direction of a layer. Gives the outputs, [steps, batch, hidden], and then the last state.
struct Recurrent {
  static constexpr std::string_view kName = "recurrent";

  RecurrentCell cell = RecurrentCell::kLstm;
  bool reverse = false;
  Value inputs;      // [steps, batch, gates * hidden]: their share of the gates
  Factor weights;    // [gates * hidden, hidden]
  Value lengths;     // [batch]
  Value reset_bias;  // [hidden]: what a GRU's reset gate scales
  Value first_hidden;
  Value first_cell;  // of an LSTM
};

// Gives which boxes are kept. See cpu::SuppressCall.
struct Suppression {
  static constexpr std::string_view kName = "suppression";

  Value corners;
  Value candidates;
  Value threshold;
  Dim limit;
};

// Decision trees. Gives [rows, targets] in float32: the sum of the leaf that each tree leads a row
// to. All but `rows` are constants. A node is the number of a split, or ~n for leaf n.
struct Forest {
  static constexpr std::string_view kName = "forest";

  Value rows;           // [rows, features], float32
  Value roots;          // [trees]: a node
  Value features;       // [splits]
  Value thresholds;     // [splits]: a feature that is at most this goes to the first child
  Value nan_children;   // [splits]: 0 or 1, the child that NaN goes to
  Value children;       // [splits, 2]: nodes
  Value leaves;         // [leaves, width]
  Value first_targets;  // [trees]: a tree's leaves add to `width` targets from this one on
};

// The running sums of float32 along the middle axis.
struct RunningSum {
  static constexpr std::string_view kName = "running_sum";

  Value terms;  // [before, along, after]
  bool exclusive = false;
  bool reverse = false;
  Dim in_float64;  // 0 or 1: whether the totals are only rounded as they are stored
};

// Where a list of bools is true, in ascending order. The result is as long as there are such
// places.
struct TruePositions {
  static constexpr std::string_view kName = "true_positions";

  Value flags;
};

// The discrete Fourier transform of each row. The length has no prime factor above 13.
struct Fourier {
  static constexpr std::string_view kName = "fourier";

  Value planes;  // float64 [2, rows, length]: the real parts, and then the imaginary ones
  Value roots;   // [2, 1, length]: the powers of the root of unity, which sets the direction
};

using Operation = std::variant<Softmax, MatMul, Attention, Convolution, Recurrent, Suppression,
                               Forest, RunningSum, TruePositions, Fourier>;

}  // namespace limber::composite
