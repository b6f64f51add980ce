#pragma once

#include <optional>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/graph.h"

// What a kernel does, for any processor: loops around one store, with every tensor seen as flat.
namespace limber {

// Gives each tensor a stand-in of rank 1, so that a load's one index is its offset.
class FlatBuffers {
 public:
  Value Flat(Value tensor);
  Value Original(Value flat) const { return originals_.at(flat); }

  // `expr` with flat loads.
  Expr Lower(Expr expr);

 private:
  absl::flat_hash_map<Value, Value> flats_;
  absl::flat_hash_map<Value, Value> originals_;
};

// for (variables) if (guard) target[offset] = element
struct LoopNest {
  Shape variables;  // outermost first
  Expr guard = Condition(true);
  Value target;  // flat; a hook without one writes its tile
  Expr offset;
  Expr element;
  // Trips read or overwrite what earlier ones wrote, so threads cannot share them.
  bool sequential = false;
  // Even so, a sequential nest's innermost loop may be free of that.
  bool innermost_is_parallel = true;
  // And each trip of these loops of it keeps to elements of its own.
  Shape independent;
};

// Of a Generate or an Update. Loops are split to remove divisions, and merged where all offsets
// allow.
LoopNest LowerNode(const Node& node, FlatBuffers& buffers);
// Its variables are batch, row and column, each of which is 0 if there is only one.
LoopNest LowerHook(const primitive::Call::Hook& hook, FlatBuffers& buffers);

// The step of an offset per step of a loop variable, if that is the same throughout the loop.
std::optional<Expr> Stride(Expr offset, Dim variable);
std::optional<int64_t> FixedStride(Expr offset, Dim variable);

// Up to this stride, loading whole vectors and picking the lanes out beats loading each lane.
inline constexpr int64_t kMostShuffledStride = 4;

// The parts that every evaluation of `expr` evaluates, operands first.
std::vector<Expr> CertainParts(Expr expr);

// Loads that jump about in the innermost loop, and that an outer loop walks in order.
struct Transposition {
  static constexpr int kSquare = 8;  // the side of what is transposed in registers

  int axis;  // of that loop
  std::vector<Expr> loads;
};
std::optional<Transposition> FindTransposition(const LoopNest& nest);

// Whether vector lanes should run along `variable`, or else along a reduction within `expr`.
bool PrefersLanesAlong(Expr expr, Dim variable);

// An estimate of the scalar operations in the whole nest.
Dim Work(const LoopNest& nest);

}  // namespace limber
