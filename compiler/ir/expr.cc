// The type rules of scalar expressions, and the simplifications that keep their exact meaning.

#include "compiler/ir/expr.h"

#include <algorithm>
#include <deque>

#include "absl/base/no_destructor.h"
#include "compiler/ir/expr_node.h"
#include "compiler/ir/model_error.h"
#include "compiler/ir/rewrite.h"

namespace limber {
namespace {

using enum Op;

// So that a product over a shape is a size again.
constexpr int64_t kMaxUnrolledReduction = 8;

// Gives all the operands one type, which is a narrow one only if they are merely moved.
void Unify(absl::Span<Expr> operands, bool computes) {
  std::optional<DType> common;
  bool has_real_literal = false;
  for (Expr operand : operands) {
    const DType dtype = operand.dtype();
    if (operand.is_literal()) {
      has_real_literal |= IsFloat(dtype);
      continue;
    }
    Expect(ComputeType(common.value_or(dtype)) == ComputeType(dtype),
           "expected operands of one type, got ", common.value_or(dtype), " and ", dtype);
    common = computes || common.value_or(dtype) != dtype ? ComputeType(dtype) : dtype;
  }
  const DType dtype = common.value_or(has_real_literal ? DType::kFloat64 : DType::kInt64);
  Expect(!has_real_literal || IsFloat(dtype), "expected a floating-point type, got ", dtype);
  for (Expr& operand : operands) operand = Cast(dtype, operand);
}

bool Accepts(Op op, DType dtype) {
  if (dtype == DType::kString) return op == kEqual || op == kSelect || op == kIf;
  switch (op) {
    case kFloor:
    case kCeil:
    case kRound:
    case kSqrt:
    case kMultiplyAdd: return IsFloat(dtype);
    case kRemainder:
    case kShiftLeft:
    case kShiftRight: return IsInteger(dtype);
    case kNot:
    case kAnd:
    case kOr:
    case kXor: return !IsFloat(dtype);
    case kNegate:
    case kAbs:
    case kAdd:
    case kSubtract:
    case kMultiply:
    case kDivide: return dtype != DType::kBool;
    default: return true;
  }
}

std::optional<std::vector<Scalar>> Constants(absl::Span<const Expr> operands) {
  std::vector<Scalar> constants;
  for (Expr operand : operands) {
    const std::optional<Scalar> constant = operand.constant();
    if (!constant) return std::nullopt;
    constants.push_back(*constant);
  }
  return constants;
}

// Dims assume that nothing overflows, which holds for sizes but not for, say, a hash of positions.
std::optional<Expr> IfModest(Dim dim) {
  auto modest = [](int64_t number) {
    return -(int64_t{1} << 40) < number && number < int64_t{1} << 40;
  };
  const bool overflowed =
      dim.Is(ShapeOpcode::kAdd) || dim.Is(ShapeOpcode::kSubtract) || dim.Is(ShapeOpcode::kMultiply);
  if (overflowed || !modest(dim.constant_term()) ||
      !std::ranges::all_of(dim.terms(), modest, &Term::coefficient)) {
    return std::nullopt;
  }
  return dim;
}

std::optional<Expr> ApplyToSizes(Op op, absl::Span<const Expr> operands) {
  std::vector<Dim> sizes;
  for (Expr operand : operands) {
    const std::optional<Dim> size = operand.size();
    if (!size) return std::nullopt;
    sizes.push_back(*size);
  }
  const Dim a = sizes.front();
  const Dim b = sizes.back();
  const bool logical = operands.back().dtype() == DType::kBool;
  auto typed = [&](Dim size) { return logical ? Expr(Condition(size)) : Expr(size); };
  switch (op) {
    case kNegate: return IfModest(-a);
    case kAbs: return Max(a, -a);
    case kAdd: return IfModest(a + b);
    case kSubtract: return IfModest(a - b);
    case kMultiply: return IfModest(a * b);
    case kDivide:
    case kRemainder: {
      if (!(b >= 0).proved()) return std::nullopt;
      auto apply = [&](Dim dividend) { return op == kDivide ? dividend / b : dividend % b; };
      return (a >= 0).proved() ? apply(a) : Select(a >= 0, apply(a), -apply(-a));
    }
    case kMinimum: return typed(Min(a, b));
    case kMaximum: return typed(Max(a, b));
    case kLess: return a < b;
    case kLessEqual: return a <= b;
    case kEqual: return Eq(a, b);
    case kSelect:
    case kIf: return typed(Select(Condition(a), sizes[1], b));
    default: break;
  }
  if (!logical) return std::nullopt;
  if (op == kNot) return !Condition(a);
  if (op == kXor) return Ne(a, b);
  return op == kAnd ? Condition(a) && Condition(b) : Condition(a) || Condition(b);
}

bool IsNumber(Expr x, int64_t number) {
  return x.constant() == Scalar::FromInteger(x.dtype(), number);
}

std::optional<Expr> ApplyIdentities(Op op, absl::Span<const Expr> operands) {
  const Expr a = operands.front();
  const Expr b = operands.back();
  const bool exact = !IsFloat(b.dtype());
  switch (op) {
    case kNot:
    case kNegate:
      if (a.op() == op) return a.operand(0);
      break;
    case kAdd:  // Not for floats, as -0 + 0 is 0.
      if (exact && (IsNumber(a, 0) || IsNumber(b, 0))) return IsNumber(a, 0) ? b : a;
      break;
    case kSubtract:
      if (IsNumber(b, 0)) return a;
      break;
    case kMultiply:
      if (IsNumber(a, 1) || IsNumber(b, 1)) return IsNumber(a, 1) ? b : a;
      break;
    case kDivide:
      if (IsNumber(b, 1)) return a;
      break;
    case kAnd:
    case kOr:
      if (a.dtype() == DType::kBool && (a.constant() || b.constant())) {
        const auto [known, other] = a.constant() ? std::pair(a, b) : std::pair(b, a);
        return IsNumber(known, op == kAnd ? 1 : 0) ? other : known;
      }
      break;
    case kSelect:
    case kIf:
      if (a.constant() || operands[1] == b) return IsNumber(a, 0) ? b : operands[1];
      break;
    default: break;
  }
  return std::nullopt;
}

std::optional<Expr> SmallPower(Expr x, double exponent) {
  if (exponent == 1) return x;
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (exponent == 4) return (x * x) * (x * x);
  if (exponent == -1) return 1 / x;
  return std::nullopt;
}

std::optional<int64_t> ConstantPosition(const Shape& shape, const Index& at) {
  int64_t position = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t extent = shape[axis].constant().value_or(0);
    const int64_t index = at[axis].size().value_or(-1).constant().value_or(-1);
    if (index < 0 || index >= extent) return std::nullopt;
    position = position * extent + index;
  }
  return position;
}

}  // namespace

Expr Apply(Op op, std::vector<Expr> operands) {
  const bool selects = op == kSelect || op == kIf;
  Expect(!selects || operands[0].dtype() == DType::kBool, "expected a condition of type bool, got ",
         operands[0].dtype());
  Unify(absl::MakeSpan(operands).subspan(selects ? 1 : 0), /*computes=*/!selects);
  const DType operand_type = operands.back().dtype();
  if (op == kRemainder && IsFloat(operand_type)) return Apply(Math::fmod, std::move(operands));
  Expect(Accepts(op, operand_type), "cannot apply '", Info(op).name, "' to ", operand_type);
  const DType dtype = op == kLess || op == kLessEqual || op == kEqual ? DType::kBool : operand_type;

  if (const auto constants = Constants(operands)) return Fold(op, dtype, *constants);
  if (const std::optional<Expr> simpler = ApplyIdentities(op, operands)) return *simpler;
  if (const std::optional<Expr> size = ApplyToSizes(op, operands)) return *size;
  return Intern({.op = op, .dtype = dtype, .operands = std::move(operands)});
}

Expr Apply(Math function, std::vector<Expr> operands) {
  Unify(absl::MakeSpan(operands), /*computes=*/true);
  const DType dtype = operands[0].dtype();
  Expect(IsFloat(dtype), "expected a floating-point type, got ", dtype);
  if (const auto constants = Constants(operands)) return Fold(function, *constants);
  if (const std::optional<Scalar> exponent = operands.back().constant();
      exponent && function == Math::pow) {
    if (const std::optional<Expr> power = SmallPower(operands[0], exponent->real())) return *power;
  }
  return Intern({.op = kMath,
                 .dtype = dtype,
                 .operands = std::move(operands),
                 .bits = static_cast<uint64_t>(function)});
}

Expr Cast(DType dtype, Expr x) {
  // A 0 may stand for the empty string, which is what pads.
  const bool converts_string = x.dtype() == DType::kString
                                   ? dtype != DType::kString
                                   : dtype == DType::kString && !IsNumber(x, 0);
  Expect(!converts_string, "expected ", dtype, ", got ", x.dtype());
  if (const std::optional<Scalar> constant = x.constant()) {
    return x.dtype() == dtype ? *constant : Fold(kCast, dtype, {*constant});
  }
  if (x.dtype() == dtype) return x;
  if (const std::optional<Dim> size = x.size()) {
    if (dtype == DType::kInt64) return *size;
    if (dtype == DType::kBool) return Ne(*size, 0);
  }
  const bool undoes_widening =
      x.op() == kCast && x.operand(0).dtype() == dtype && x.dtype() == ComputeType(dtype);
  if (undoes_widening) return x.operand(0);
  return Intern({.op = kCast, .dtype = dtype, .operands = {x}});
}

Expr Bitcast(DType dtype, Expr x) {
  if (x.dtype() == dtype) return x;
  Expect(Info(dtype).bits == Info(x.dtype()).bits, "cannot reinterpret ", x.dtype(), " as ", dtype);
  if (x.dtype() == DType::kBool) return Bitcast(dtype, Cast(DType::kUInt8, x));
  if (dtype == DType::kBool) return Cast(dtype, Bitcast(DType::kUInt8, x));
  if (const std::optional<Scalar> constant = x.constant())
    return Fold(kBitcast, dtype, {*constant});
  if (x.op() == kBitcast) return Bitcast(dtype, x.operand(0));
  return Intern({.op = kBitcast, .dtype = dtype, .operands = {x}});
}

Expr Load(Value tensor, const Index& at) {
  Expect(at.rank() == tensor.rank(), "expected a tensor of rank ", at.rank(), ", got ",
         tensor.type());
  std::vector<Expr> operands;
  for (int axis = 0; axis < at.rank(); ++axis) {
    Expect(IsInteger(at[axis].dtype()), "expected integer indices, got ", at[axis].dtype());
    const Expr index = tensor.dim(axis) == 1 ? Dim(0) : Cast(DType::kInt64, at[axis]);
    operands.push_back(index.size() ? Recombine(*index.size()) : index);
  }
  if (tensor.is_tracked()) {
    const std::optional<int64_t> position = ConstantPosition(tensor.shape(), operands);
    if (const auto known = position ? tensor.known_element(*position) : std::nullopt) return *known;
  }
  return Intern(
      {.op = kLoad, .dtype = tensor.dtype(), .operands = std::move(operands), .tensor = tensor});
}

Expr TileElement() { return Intern({.op = kTile, .dtype = DType::kFloat32}); }

Expr Fault(DType dtype, Origin origin, Message<Expr> message) {
  Expect(message.values.size() <= abi::kFaultValues, "a fault quotes too many values");
  static absl::NoDestructor<std::deque<FaultText>> texts;
  for (Expr& value : message.values) value = Cast(DType::kInt64, value);
  return Intern({.op = kFault,
                 .dtype = dtype,
                 .operands = std::move(message.values),
                 .fault = &texts->emplace_back(origin, std::move(message.pieces))});
}

Expr ReduceOver(Op combine, Dim variable, Expr body) {
  body = Cast(ComputeType(body.dtype()), body);
  Expect(Accepts(combine, body.dtype()), "cannot apply '", Info(combine).name, "' to ",
         body.dtype());
  if (variable == 0) return body;
  const int64_t extent = variable.extent().constant().value_or(Range::kHighest);
  if (extent <= 0) return Identity(combine, body.dtype());
  if (extent <= kMaxUnrolledReduction && IsInteger(body.dtype()) && !body.Contains(kReduce) &&
      body.indices().size() == 1 && body.DependsOn(variable)) {
    Expr total = Substitute(body, {variable}, {0});
    for (int64_t k = 1; k < extent; ++k)
      total = Apply(combine, {total, Substitute(body, {variable}, {k})});
    return total;
  }
  return Intern({.op = kReduce,
                 .dtype = body.dtype(),
                 .operands = {body},
                 .bits = static_cast<uint64_t>(combine),
                 .dim = variable});
}

Expr Reduce(Op combine, Dim extent, absl::FunctionRef<Expr(Expr)> body) {
  const Dim variable = Dim::FreshIndex(extent);
  return ReduceOver(combine, variable, body(variable));
}

Expr Reduce(Op combine, const Shape& extents, absl::FunctionRef<Expr(const Index&)> body) {
  std::vector<Dim> variables;
  for (Dim extent : extents) variables.push_back(Dim::FreshIndex(extent));
  Expr total = Widen(body(Index(variables.begin(), variables.end())));
  for (auto variable = variables.rbegin(); variable != variables.rend(); ++variable) {
    total = ReduceOver(combine, *variable, total);
  }
  return total;
}

Expr LeadingBit(Expr x) {
  const Expr exponent = Bitcast(DType::kInt32, Highest(DType::kFloat32));
  return Bitcast(DType::kFloat32, Bitcast(DType::kInt32, Cast(DType::kFloat32, x)) & exponent);
}

Expr FloorDivide(Expr a, Expr b) {
  const std::optional<Dim> x = a.size();
  const std::optional<Dim> y = b.size();
  if (x && y && (*y >= 0).proved()) return *x / *y;
  return a / b - Cast(Widen(a / b).dtype(), Ne(a % b, 0) && ((a < 0) ^ (b < 0)));
}

Expr FloorModulo(Expr a, Expr b) {
  const std::optional<Dim> x = a.size();
  const std::optional<Dim> y = b.size();
  if (x && y && (*y >= 0).proved()) return *x % *y;
  const Expr remainder = a % b;
  return Select(Ne(remainder, 0) && ((remainder < 0) ^ (b < 0)), remainder + b, remainder);
}

}  // namespace limber
