// The loops of ExprEmitter.

#include <algorithm>
#include <cstddef>

#include "compiler/codegen/llvm/expr_emitter.h"
#include "compiler/ir/rewrite.h"

namespace limber {
namespace {

// Asking the runtime whether to stop costs about as much as 100 elements do.
constexpr int64_t kTripsPerPoll = 1 << 16;
// Nested loops of this many trips in all, such as over a window, count as one trip of the loop
// around.
constexpr int64_t kMaxUncountedTrips = 64;

}  // namespace

void ExprEmitter::Hoist(Expr expr) {
  std::vector<Expr> parts = CertainParts(expr);
  std::erase_if(parts, [&](Expr part) {
    auto is_open = [&](Dim index) { return variables_.contains(index); };
    auto may_change = [&](Expr load) { return mutable_.contains(load.tensor()); };
    // An offset is left for its load, which may only need its first lane.
    const bool is_offset =
        part.dtype() == DType::kInt64 && IsVector(part) && Stride(part, lane_variable_);
    return !std::ranges::all_of(part.indices(), is_open) || is_offset ||
           (!mutable_.empty() && std::ranges::any_of(Loads(part), may_change));
  });
  // A mean goes before the variance that contains it, or it would be computed within that too.
  const auto others =
      std::ranges::stable_partition(parts, [](Expr part) { return part.op() == Op::kReduce; });
  std::ranges::sort(parts.begin(), others.begin(), {}, &Expr::id);
  for (Expr part : parts) Emit(part);
}

void ExprEmitter::AllowStopping() { trips_until_poll_ = code_.Declare(I64(kTripsPerPoll)); }

void ExprEmitter::CountTrips(const LoopBounds& done) {
  if (!trips_until_poll_) return;
  const LlvmValue left =
      code_.Binary("sub", code_.Get(*trips_until_poll_), code_.Binary("sub", done.end, done.begin));
  code_.Set(*trips_until_poll_, left);
  code_.IfRarely(code_.Compare("icmp sle", left, I64(0)), [&] {
    code_.Set(*trips_until_poll_, I64(kTripsPerPoll));
    const LlvmValue runtime = Runtime();
    const LlvmValue ask = code_.Field(runtime, offsetof(abi::Runtime, should_stop), kPointer);
    // Leaving only the loop would let an unfinished reduction serve as an index.
    code_.If(code_.Compute(kI1, "call zeroext i1 ", ask.name, "(", runtime, ")"),
             [&] { code_.Return(); });
  });
}

void ExprEmitter::InPieces(Dim variable, const LoopBounds& bounds, int64_t length, Piece piece) {
  const int64_t most =
      variable.constant() ? 1 : std::max<int64_t>(variable.extent().range().high, 1);
  const bool is_counted = most > kMaxUncountedTrips / uncounted_trips_;
  const int64_t outer = std::exchange(uncounted_trips_, is_counted ? 1 : uncounted_trips_ * most);
  auto run = [&](const LoopBounds& part) {
    piece(part);
    if (is_counted) CountTrips(part);
  };
  if (most <= length) {
    run(bounds);
  } else {
    code_.ForStrided(bounds.begin, bounds.end, I64(length), [&](const LlvmValue& begin) {
      const LlvmValue end = code_.Binary("add nsw", begin, I64(length));
      run({begin, code_.Intrinsic("smin", {end, bounds.end}), bounds.kind});
    });
  }
  uncounted_trips_ = outer;
}

void ExprEmitter::InPieces(Dim variable, const LoopBounds& bounds, Piece piece) {
  InPieces(variable, bounds, trips_until_poll_ ? kTripsPerPoll : Range::kHighest, piece);
}

void ExprEmitter::ScalarLoop(Dim variable, const LoopBounds& bounds, Body body) {
  InPieces(variable, bounds, [&](const LoopBounds& piece) { ScalarTrips(variable, piece, body); });
}

void ExprEmitter::VectorLoop(Dim variable, const LoopBounds& bounds, int lanes, Body body,
                             int abreast) {
  InPieces(variable, bounds,
           [&](const LoopBounds& piece) { VectorTrips(variable, piece, lanes, body, abreast); });
}

void ExprEmitter::ScalarTrips(Dim variable, const LoopBounds& bounds, Body body) {
  code_.For(bounds.begin, bounds.end, 1,
            [&](const LlvmValue& position) { At(variable, position, body); });
}

void ExprEmitter::At(Dim variable, const LlvmValue& position, Body body) {
  Bind(variable, position);
  InScope(body);
  variables_.erase(variable);
}

void ExprEmitter::VectorTrips(Dim variable, const LoopBounds& bounds, int lanes, Body body,
                              int abreast) {
  const Dim outer_variable = std::exchange(lane_variable_, variable);
  const Lanes outer_lanes = std::exchange(lanes_, {lanes});
  auto trip = [&](const LlvmValue& position) {
    Bind(variable, position);
    InScope(body);
  };
  LlvmValue rest = bounds.begin;
  auto whole_trips = [&](int count) {
    lanes_.count = count;
    if (!(variable.extent() < count).proved()) rest = code_.For(rest, bounds.end, count, trip);
  };
  if (abreast > 1) whole_trips(abreast * lanes);
  whole_trips(lanes);
  if (bounds.kind == LoopBounds::kRagged ||
      (bounds.kind == LoopBounds::kGranules && variable.extent() % lanes != 0)) {
    code_.If(code_.Compare("icmp slt", rest, bounds.end), [&] {
      const LlvmValue left = code_.Convert("trunc", code_.Binary("sub", bounds.end, rest), {"i32"});
      lanes_.mask = code_.Compare("icmp slt", LaneNumbers(lanes, "i32"), code_.Splat(left, lanes));
      trip(rest);
    });
  }
  variables_.erase(variable);
  lane_variable_ = outer_variable;
  lanes_ = outer_lanes;
}

void ExprEmitter::InLanes(Dim variable, Body body) {
  lane_variable_ = variable;
  lanes_ = {static_cast<int>(variable.extent().constant_term())};
  At(variable, I64(0), body);
  lanes_ = {};
}

int ExprEmitter::ChooseLanes(Dim variable, bool accumulates) const {
  const Dim extent = variable.extent();
  int lanes = kernel_.vector_lanes;
  while (accumulates && lanes < kAccumulators * kernel_.vector_lanes && extent % (2 * lanes) == 0)
    lanes *= 2;
  while (lanes > 2 && (extent <= lanes / 2).proved()) lanes /= 2;
  return lanes;
}

}  // namespace limber
