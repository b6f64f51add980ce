#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/codegen/llvm/kernel_arguments.h"
#include "compiler/codegen/llvm/lane_memory.h"
#include "compiler/codegen/llvm/llvm_function.h"
#include "compiler/codegen/loop_nest.h"

namespace limber {

// What all the functions of one kernel share.
struct KernelContext {
  FlatBuffers& buffers;
  KernelArguments& arguments;
  int vector_lanes;   // float32 lanes in a register
  int alignment = 1;  // of every buffer, besides that of its elements
};

// A loop's part of its extent.
struct LoopBounds {
  enum Kind : uint8_t {
    kGranules,  // It begins at a multiple of kLoopGranule, and ends at another or at the extent.
    kWholeVectors,
    kRagged,
  };

  LlvmValue begin;
  LlvmValue end;
  Kind kind = kGranules;
};
inline constexpr int kLoopGranule = 64;

// This many registers' worth of lanes hide the latency of a chain of instructions.
inline constexpr int kAccumulators = 4;

// Emits expressions, and the loops that bind their variables, into a function with a `%launch`.
//
// At most one loop variable at a time runs along the vector lanes. What depends on it is a vector,
// and all else stays scalar. Some lane is active wherever code runs, so scalar loads need no mask.
class ExprEmitter {
 public:
  using Body = LlvmFunction::Body;

  ExprEmitter(LlvmFunction& code, const KernelContext& kernel) : code_(code), kernel_(kernel) {}
  virtual ~ExprEmitter() = default;

  LlvmValue Emit(Expr expr);
  // The element that a scalar `load` reads and those after it, as `count` lanes.
  LlvmValue EmitRun(Expr load, int count);
  // Into the second-level cache. Any scalar offset is safe.
  void Prefetch(Value flat, Expr offset);
  LlvmValue AddressOf(Value tensor);

  void Bind(Dim variable, LlvmValue value) { variables_[variable] = std::move(value); }
  // A variable that stands for an int64 which only the running code knows.
  Dim Name(const LlvmValue& value) {
    const Dim variable = Dim::FreshIndex(Range::kHighest);
    Bind(variable, value);
    return variable;
  }
  // This flat tensor is no argument, but lies at `base`.
  void SetLocal(Value tensor, LlvmValue base) { locals_[tensor] = std::move(base); }
  // Loads from this flat tensor see the kernel's own stores.
  void SetMutable(Value target) { mutable_.insert(target); }
  // From here on, loops ask the runtime now and then whether to stop, and if so the function
  // returns.
  void AllowStopping();

  // Evaluates now the parts of `expr` that only depend on loops that are open, and that the loops
  // to come would evaluate anyway, provided that those are not empty.
  void Hoist(Expr expr);

  // A value is reused only within the scope that computed it, where it dominates and where its
  // inactive lanes are still inactive.
  void InScope(Body body);
  // One trip of a loop.
  void At(Dim variable, const LlvmValue& position, Body body);
  void ScalarLoop(Dim variable, const LoopBounds& bounds, Body body);
  // Whole vectors of `lanes`, `abreast` at a time for as long as there are that many, then a masked
  // tail.
  void VectorLoop(Dim variable, const LoopBounds& bounds, int lanes, Body body, int abreast = 1);
  // The width for a loop over `variable`. Several registers' worth hides the latency of
  // accumulating.
  int ChooseLanes(Dim variable, bool accumulates) const;

  // Runs `body` in the lanes where `test` holds, if there are any.
  void Where(const LlvmValue& test, Body body);
  void Branch(const LlvmValue& test, Body if_true, Body if_false) {
    code_.If(test, [&] { InScope(if_true); }, [&] { InScope(if_false); });
  }
  // The offset's stride along the lanes must be 1.
  void Store(Value target, Expr offset, Expr element);

 protected:
  // Emits a loop over part of a variable's extent, around a body.
  using PartialLoop = absl::FunctionRef<void(const LoopBounds&, Body)>;

  // `variable` takes all its values at once, one in each lane.
  void InLanes(Dim variable, Body body);
  virtual LlvmValue EmitAfresh(Expr expr);
  // Combines the terms of `reduce` that `loop` visits, `abreast` in each of its trips.
  LlvmValue CombineTerms(Expr reduce, int lanes, int abreast, PartialLoop loop);

  LlvmFunction& code_;
  const KernelContext& kernel_;
  absl::flat_hash_map<Dim, LlvmValue> variables_;  // of the lane variable: its first lane

 private:
  using Key = std::pair<Expr, int>;

  bool IsVector(Expr expr) const { return lanes_.count != 0 && expr.DependsOn(lane_variable_); }
  int LanesOf(Expr expr) const { return IsVector(expr) ? lanes_.count : 0; }
  Buffer BufferOf(Value flat, Expr offset);
  LlvmValue EmitFirstLane(Expr expr);
  std::vector<LlvmValue> EmitAll(absl::Span<const Expr> exprs, int lanes);
  LlvmValue EmitSize(Dim size);
  std::optional<LlvmValue> EmitLaneTest(Expr test);
  LlvmValue EmitLoad(const Buffer& buffer, Expr offset);
  Lanes LanesWhere(const LlvmValue& test);
  LlvmValue EmitIf(Expr expr);
  LlvmValue EmitFault(Expr fault);
  LlvmValue EmitMathCall(Expr call);
  LlvmValue EmitReduce(Expr reduce);
  LlvmValue Accumulate(Expr reduce, const LlvmValue& total);
  LlvmValue Argument(size_t array_offset, int number, LlvmType type);
  LlvmValue Runtime();

  // These two run over `bounds` in one go.
  void ScalarTrips(Dim variable, const LoopBounds& bounds, Body body);
  void VectorTrips(Dim variable, const LoopBounds& bounds, int lanes, Body body, int abreast = 1);
  // Cuts `bounds` into pieces of at most `length`, a multiple of kLoopGranule, after each of which
  // the kernel may stop.
  using Piece = absl::FunctionRef<void(const LoopBounds&)>;
  void InPieces(Dim variable, const LoopBounds& bounds, int64_t length, Piece piece);
  // Only as finely as stopping needs.
  void InPieces(Dim variable, const LoopBounds& bounds, Piece piece);
  void CountTrips(const LoopBounds& done);

  Dim lane_variable_;
  Lanes lanes_;
  absl::flat_hash_map<Key, LlvmValue> emitted_;
  std::vector<Key> emitted_order_;
  absl::flat_hash_map<std::pair<size_t, int>, LlvmValue> arguments_;
  absl::flat_hash_map<Value, LlvmValue> locals_;
  absl::flat_hash_set<Value> mutable_;
  std::optional<LlvmFunction::Variable> trips_until_poll_;
  int64_t uncounted_trips_ = 1;  // of the open loops, since the innermost one that counts its own
};

// The IR of the function that kernels report faults through. It adds the launch's field at
// `site_base_offset`, if there is one, to the site.
std::string FaultReporter(std::optional<size_t> site_base_offset = {});

}  // namespace limber
