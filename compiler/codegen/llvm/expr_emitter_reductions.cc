// The reductions of ExprEmitter, which are loops within an expression.

#include "compiler/codegen/llvm/expr_emitter.h"
#include "compiler/codegen/llvm/scalar_ops.h"
#include "compiler/ir/rewrite.h"

namespace limber {
namespace {

// A running sum of floats loses more of each term the larger it gets, so it only takes this many.
constexpr int64_t kTermsPerPartialSum = 64;
static_assert(kTermsPerPartialSum % kLoopGranule == 0);

// Kahan's sum of the partial sums, whose error does not grow with their number.
class CompensatedSum {
 public:
  CompensatedSum(LlvmFunction& code, const LlvmValue& zero)
      : code_(code), zero_(zero), total_(code.Declare(zero)), lost_(code.Declare(zero)) {}

  // Adds `partial` in, and clears it.
  void Drain(const LlvmFunction::Variable& partial) {
    const LlvmValue before = code_.Get(total_);
    const LlvmValue addend = code_.Binary("fadd", code_.Get(partial), code_.Get(lost_));
    const LlvmValue after = code_.Binary("fadd", before, addend);
    const LlvmValue lost = code_.Binary("fsub", addend, code_.Binary("fsub", after, before));
    // An infinite total must not turn into NaN.
    const LlvmValue is_finite = code_.Compare("fcmp oeq", code_.Binary("fsub", lost, lost), zero_);
    code_.Set(total_, after);
    code_.Set(lost_, code_.Select(is_finite, lost, zero_));
    code_.Set(partial, zero_);
  }

  LlvmValue Plus(const LlvmValue& partial) {
    const LlvmValue addend = code_.Binary("fadd", partial, code_.Get(lost_));
    return code_.Binary("fadd", code_.Get(total_), addend);
  }

 private:
  LlvmFunction& code_;
  LlvmValue zero_;
  LlvmFunction::Variable total_;
  LlvmFunction::Variable lost_;
};

}  // namespace

LlvmValue ExprEmitter::Accumulate(Expr reduce, const LlvmValue& total) {
  const Expr term = reduce.operand(0);
  const DType dtype = reduce.dtype();
  const bool fuses = reduce.combine() == Op::kAdd && term.op() == Op::kMultiply && IsFloat(dtype);
  std::vector<LlvmValue> operands =
      EmitAll(fuses ? term.operands() : absl::MakeSpan(&term, 1), total.type.lanes);
  operands.insert(fuses ? operands.end() : operands.begin(), total);
  return EmitScalarOp(code_, fuses ? Op::kMultiplyAdd : reduce.combine(), dtype, dtype, operands);
}

LlvmValue ExprEmitter::CombineTerms(Expr reduce, int lanes, int abreast, PartialLoop loop) {
  const Dim k = reduce.variable();
  const LoopBounds bounds = {I64(0), Emit(k.extent())};
  const LlvmValue identity =
      code_.Splat(EmitConstant(Identity(reduce.combine(), reduce.dtype())), lanes);
  const LlvmFunction::Variable partial = code_.Declare(identity);
  const bool lanes_share_it = lanes > 0 && abreast > 1;
  auto take_in = [&](const LoopBounds& piece) {
    loop(piece, [&] {
      const LlvmValue before = code_.Get(partial);
      const LlvmValue after = Accumulate(reduce, before);
      code_.Set(partial,
                lanes_share_it && lanes_.mask ? code_.Select(*lanes_.mask, after, before) : after);
    });
  };

  const int64_t run = kTermsPerPartialSum * abreast;
  std::optional<CompensatedSum> sum;
  if (reduce.combine() == Op::kAdd && IsFloat(reduce.dtype()) && k.extent().range().high > run)
    sum.emplace(code_, identity);
  // The same reduction may enclose this one, where a result of it is an index of it.
  auto shadowed = variables_.extract(k);
  Where(code_.Compare("icmp sgt", bounds.end, I64(0)), [&] {
    Hoist(reduce.operand(0));
    if (!sum) return InPieces(k, bounds, take_in);
    auto in_runs = [&] {
      InPieces(k, bounds, run, [&](const LoopBounds& piece) {
        code_.If(code_.Compare("icmp sgt", piece.begin, I64(0)), [&] { sum->Drain(partial); });
        take_in(piece);
      });
      code_.Set(partial, sum->Plus(code_.Get(partial)));
    };
    // A short sum gets a loop of its own, unless that would double the code at each level.
    if (k.extent().range().low > run || reduce.operand(0).Contains(Op::kReduce)) return in_runs();
    code_.If(code_.Compare("icmp sle", bounds.end, I64(run)), [&] { take_in(bounds); }, in_runs);
  });
  variables_.insert(std::move(shadowed));
  return code_.Get(partial);
}

LlvmValue ExprEmitter::EmitReduce(Expr reduce) {
  const Dim k = reduce.variable();
  const Expr term = reduce.operand(0);
  // Either each lane has its own reduction, or the lanes share this one.
  const bool across_lanes = kernel_.vector_lanes > 1 && !IsVector(reduce) &&
                            !(k.extent() < 4).proved() && PrefersLanesAlong(term, k);
  const int lanes =
      across_lanes ? ChooseLanes(k, /*accumulates=*/!term.Contains(Op::kReduce)) : LanesOf(reduce);
  if (!across_lanes) {
    return CombineTerms(reduce, lanes, 1,
                        [&](const LoopBounds& piece, Body body) { ScalarTrips(k, piece, body); });
  }
  // Several accumulators need a whole number of trips, so the last terms are combined apart.
  const int widest = kAccumulators * kernel_.vector_lanes;
  if (lanes == kernel_.vector_lanes && !term.Contains(Op::kReduce) &&
      !(k.extent() < 2 * widest).proved()) {
    const Dim whole = k.extent() / widest * widest;
    return Emit(Apply(reduce.combine(), {PartOfReduction(reduce, Dim(0), whole),
                                         PartOfReduction(reduce, whole, k.extent() % widest)}));
  }
  LlvmValue result = CombineTerms(reduce, lanes, lanes, [&](const LoopBounds& piece, Body body) {
    VectorTrips(k, piece, lanes, body);
  });
  for (int half = lanes / 2; half > 0; half /= 2) {
    auto part = [&](int first) {
      return code_.Shuffle(result, result, half, [&](int lane) { return first + lane; });
    };
    result = EmitScalarOp(code_, reduce.combine(), reduce.dtype(), reduce.dtype(),
                          {part(0), part(half)});
  }
  return code_.Extract(result, I64(0));
}

}  // namespace limber
