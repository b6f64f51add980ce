#include "compiler/codegen/llvm/scalar_ops.h"

#include <bit>
#include <cmath>

#include "absl/log/check.h"

namespace limber {
namespace {

using enum Op;

LlvmValue Like(const LlvmValue& other, int64_t number) {
  return LlvmValue::Literal(other.type, number);
}

LlvmValue RealLike(LlvmFunction& code, const LlvmValue& other, double number) {
  const DType dtype = other.type.element == "float" ? DType::kFloat32 : DType::kFloat64;
  return code.Splat(EmitConstant(Scalar::FromReal(dtype, number)), other.type.lanes);
}

// A type of fewer than 8 bits is held as the byte of the same value.
LlvmValue WrapToWidth(LlvmFunction& code, const LlvmValue& x, DType dtype) {
  if (Info(dtype).bits >= 8) return x;
  const LlvmValue unused = Like(x, 8 - Info(dtype).bits);
  return code.Binary(IsSigned(dtype) ? "ashr" : "lshr", code.Binary("shl", x, unused), unused);
}

LlvmValue CastInteger(LlvmFunction& code, const LlvmValue& x, DType from, DType to) {
  const bool narrows = from != DType::kBool && ByteSize(to) < ByteSize(from);
  const char* instruction = narrows ? "trunc" : IsSigned(from) ? "sext" : "zext";
  return WrapToWidth(code, code.Convert(instruction, x, LlvmType::Of(to, x.type.lanes)), to);
}

// LLVM's saturating conversions go lane by lane on x86.
LlvmValue Saturate(LlvmFunction& code, const LlvmValue& x, DType to) {
  const LlvmType type = LlvmType::Of(to, x.type.lanes);
  auto constant = [&](Scalar value) { return code.Splat(EmitConstant(value), type.lanes); };
  const double limit = std::ldexp(1, Info(to).bits - (IsSigned(to) ? 1 : 0));
  LlvmValue result = code.Convert(IsSigned(to) ? "fptosi" : "fptoui", x, type);
  result = code.Select(code.Compare("fcmp oge", x, RealLike(code, x, limit)), constant(Highest(to)),
                       result);
  result = code.Select(code.Compare("fcmp olt", x, RealLike(code, x, -limit)), constant(Lowest(to)),
                       result);
  return code.Select(code.Compare("fcmp uno", x, x), Like(result, 0), result);
}

LlvmValue EmitCast(LlvmFunction& code, const LlvmValue& x, DType from, DType to) {
  const LlvmType type = LlvmType::Of(to, x.type.lanes);
  const LlvmType half = type.Holding("half");
  if (from == DType::kFloat16) return code.Convert("fpext", code.Convert("bitcast", x, half), type);
  if (to == DType::kFloat16) return code.Convert("bitcast", code.Convert("fptrunc", x, half), type);
  if (to == DType::kBool)
    return code.Compare(IsFloat(from) ? "fcmp une" : "icmp ne", x, {x.type, "zeroinitializer"});
  if (!IsFloat(from)) {
    return IsFloat(to) ? code.Convert(IsSigned(from) ? "sitofp" : "uitofp", x, type)
                       : CastInteger(code, x, from, to);
  }
  if (IsFloat(to)) return code.Convert(to == DType::kFloat64 ? "fpext" : "fptrunc", x, type);
  const DType via = Info(to).bits < 32 || to == DType::kInt32 ? DType::kInt32 : DType::kInt64;
  LlvmValue result = CastInteger(code, Saturate(code, x, via), via, to);
  if (to != DType::kUInt64) return result;
  const LlvmValue large = Saturate(code, x, to);
  return code.Select(code.Compare("fcmp ogt", x, RealLike(code, x, 0)), large, result);
}

LlvmValue EmitRealOp(LlvmFunction& code, Op op, absl::Span<const LlvmValue> x) {
  const LlvmValue& a = x.front();
  const LlvmValue& b = x.back();
  switch (op) {
    case kNegate: return code.Compute(a.type, "fneg ", a);
    case kAbs: return code.Intrinsic("fabs", x);
    case kFloor: return code.Intrinsic("floor", x);
    case kCeil: return code.Intrinsic("ceil", x);
    case kRound: return code.Intrinsic("roundeven", x);
    case kSqrt: return code.Intrinsic("sqrt", x);
    case kMultiplyAdd: return code.Intrinsic("fma", x);
    case kAdd: return code.Binary("fadd", a, b);
    case kSubtract: return code.Binary("fsub", a, b);
    case kMultiply: return code.Binary("fmul", a, b);
    case kDivide: return code.Binary("fdiv", a, b);
    case kLess: return code.Compare("fcmp olt", a, b);
    case kLessEqual: return code.Compare("fcmp ole", a, b);
    case kEqual: return code.Compare("fcmp oeq", a, b);
    default: {
      CHECK(op == kMinimum || op == kMaximum);
      // One instruction, which keeps a NaN in `a`. The test of `b` folds away for a constant.
      const LlvmValue chosen =
          code.Select(code.Compare(op == kMinimum ? "fcmp olt" : "fcmp ogt", b, a), b, a);
      const LlvmValue is_nan = code.Compare("fcmp uno", b, b);
      if (b.type.lanes == 0) return code.Select(is_nan, b, chosen);
      // A lane of all ones is a NaN. An or is cheaper than a blend.
      const LlvmType bits = b.type.Holding(b.type.element == "float" ? "i32" : "i64");
      return code.Convert("bitcast",
                          code.Binary("or", code.Convert("bitcast", chosen, bits),
                                      code.Convert("sext", is_nan, bits)),
                          b.type);
    }
  }
}

// The two divisors that could trap, 0 and -1, are replaced by 1.
LlvmValue EmitDivision(LlvmFunction& code, Op op, bool is_signed, const LlvmValue& a,
                       const LlvmValue& b) {
  if (!is_signed)
    return code.Binary(op == kDivide ? "udiv" : "urem", a, code.Intrinsic("umax", {b, Like(b, 1)}));
  const LlvmValue unsafe = code.Compare("icmp ule", code.Binary("add", b, Like(b, 1)), Like(b, 1));
  LlvmValue result =
      code.Binary(op == kDivide ? "sdiv" : "srem", a, code.Select(unsafe, Like(b, 1), b));
  if (op == kRemainder) return result;
  const LlvmValue negated = code.Binary("sub", Like(a, 0), a);
  return code.Select(code.Compare("icmp eq", b, Like(b, -1)), negated, result);
}

LlvmValue EmitIntegerOp(LlvmFunction& code, Op op, DType dtype, absl::Span<const LlvmValue> x) {
  const LlvmValue& a = x.front();
  const LlvmValue& b = x.back();
  const bool is_signed = IsSigned(dtype);
  switch (op) {
    case kNegate: return code.Binary("sub", Like(a, 0), a);
    case kAbs: return is_signed ? code.Intrinsic("abs", {a, {kI1, "false"}}) : a;
    case kNot: return code.Binary("xor", a, Like(a, -1));
    case kAdd: return code.Binary("add", a, b);
    case kSubtract: return code.Binary("sub", a, b);
    case kMultiply: return code.Binary("mul", a, b);
    case kDivide:
    case kRemainder: return EmitDivision(code, op, is_signed, a, b);
    case kMinimum: return code.Intrinsic(is_signed ? "smin" : "umin", x);
    case kMaximum: return code.Intrinsic(is_signed ? "smax" : "umax", x);
    case kAnd: return code.Binary("and", a, b);
    case kOr: return code.Binary("or", a, b);
    case kXor: return code.Binary("xor", a, b);
    case kLess: return code.Compare(is_signed ? "icmp slt" : "icmp ult", a, b);
    case kLessEqual: return code.Compare(is_signed ? "icmp sle" : "icmp ule", a, b);
    case kEqual: return code.Compare("icmp eq", a, b);
    default: {
      CHECK(op == kShiftLeft || op == kShiftRight);
      const LlvmValue last_bit = Like(b, Info(dtype).bits - 1);
      if (op == kShiftRight && is_signed)
        return code.Binary("ashr", a, code.Intrinsic("umin", {b, last_bit}));
      const LlvmValue shifted = code.Binary(op == kShiftLeft ? "shl" : "lshr", a, b);
      return code.Select(code.Compare("icmp ule", b, last_bit), shifted, Like(a, 0));
    }
  }
}

LlvmValue EmitFloorDivision(LlvmFunction& code, const DimStep& step, const LlvmValue& a,
                            const LlvmValue& b) {
  const Op op = step.opcode == ShapeOpcode::kFloorDivide ? kDivide : kRemainder;
  if (step.operands[0].range().low >= 0 && step.operands[1].range().low >= 0) {
    return EmitDivision(code, op, /*is_signed=*/false, a, b);
  }
  const LlvmValue remainder = EmitDivision(code, kRemainder, /*is_signed=*/true, a, b);
  const LlvmValue inexact = code.Compare("icmp ne", remainder, Like(a, 0));
  const LlvmValue signs_differ = code.Compare("icmp slt", code.Binary("xor", a, b), Like(a, 0));
  const LlvmValue rounded_up = code.Binary("and", inexact, signs_differ);
  if (op == kRemainder) return code.Select(rounded_up, code.Binary("add", remainder, b), remainder);
  const LlvmValue quotient = EmitDivision(code, kDivide, /*is_signed=*/true, a, b);
  return code.Binary("sub", quotient, code.Convert("zext", rounded_up, a.type));
}

}  // namespace

LlvmValue EmitConstant(Scalar constant) {
  const LlvmType type = LlvmType::Of(constant.dtype);
  if (constant.dtype == DType::kFloat32 || constant.dtype == DType::kFloat64) {
    return {type, absl::StrCat(
                      "0x", absl::Hex(std::bit_cast<uint64_t>(constant.real()), absl::kZeroPad16))};
  }
  return LlvmValue::Literal(type, constant.integer());
}

LlvmValue EmitScalarOp(LlvmFunction& code, Op op, DType dtype, DType result,
                       absl::Span<const LlvmValue> x) {
  if (op == kSelect || op == kIf) return code.Select(x[0], x[1], x[2]);
  if (op == kCast) return EmitCast(code, x[0], dtype, result);
  if (op == kBitcast) {
    return WrapToWidth(code, code.Convert("bitcast", x[0], LlvmType::Of(result, x[0].type.lanes)),
                       result);
  }
  return IsFloat(dtype) ? EmitRealOp(code, op, x) : EmitIntegerOp(code, op, dtype, x);
}

LlvmValue EmitDimStep(LlvmFunction& code, const DimStep& step, absl::Span<const LlvmValue> x) {
  auto emit = [&](Op op) { return EmitIntegerOp(code, op, DType::kInt64, x); };
  switch (step.opcode) {
    case ShapeOpcode::kAdd:
    case ShapeOpcode::kAddSaturating: return emit(kAdd);
    case ShapeOpcode::kSubtract: return emit(kSubtract);
    case ShapeOpcode::kFloorDivide:
    case ShapeOpcode::kModulo: return EmitFloorDivision(code, step, x[0], x[1]);
    case ShapeOpcode::kMinimum: return emit(kMinimum);
    case ShapeOpcode::kMaximum: return emit(kMaximum);
    case ShapeOpcode::kLess: return code.Convert("zext", emit(kLess), x[0].type);
    case ShapeOpcode::kEqual: return code.Convert("zext", emit(kEqual), x[0].type);
    case ShapeOpcode::kSelect:
      return code.Select(code.Compare("icmp ne", x[0], Like(x[0], 0)), x[1], x[2]);
    default: return emit(kMultiply);
  }
}

}  // namespace limber
