#include "compiler/text/expr_parser.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "absl/strings/numbers.h"
#include "compiler/ir/index_map.h"

namespace limber::text {
namespace {

using enum Token::Kind;

constexpr int kMathArities[] = {
#define LIMBER_MATH_FUNCTION(name, arity) arity,
    LIMBER_MATH_FUNCTIONS(LIMBER_MATH_FUNCTION)
#undef LIMBER_MATH_FUNCTION
};

std::optional<DType> FindDType(std::string_view name) {
  const DTypeInfo* info = std::ranges::find(kDTypes, name, &DTypeInfo::short_name);
  return info == std::end(kDTypes) ? std::nullopt : std::optional(info->dtype);
}

Dim AsSize(Expr expr) {
  const std::optional<Dim> size = expr.size();
  if (!size) Refuse("expected a size, got an expression of type ", expr.dtype());
  return *size;
}

bool AreSizes(absl::Span<const Expr> operands) {
  return std::ranges::all_of(operands, [](Expr operand) { return operand.size().has_value(); });
}

// Among sizes, a comparison is also a number, and a number that is 0 or 1 is also a test.
Expr ApplyLoosely(Op op, std::vector<Expr> operands) {
  Expect(std::ssize(operands) == Info(op).arity, "expected ", Info(op).arity, " operands for '",
         Info(op).name, "', got ", operands.size());
  if (!AreSizes(operands)) return Apply(op, std::move(operands));
  if (op == Op::kSelect) operands[0] = Condition(AsSize(operands[0]));
  const absl::Span<Expr> numbers = absl::MakeSpan(operands).subspan(Info(op).arity == 3 ? 1 : 0);
  if (numbers.front().dtype() != numbers.back().dtype()) {
    for (Expr& number : numbers) number = AsSize(number);
  }
  return Apply(op, std::move(operands));
}

Expr ApplyInfix(const Infix& infix, Expr a, Expr b) {
  if (infix.precedence >= Precedence::kSum && AreSizes({a, b})) {
    switch (infix.op) {
      case Op::kAdd: return AsSize(a) + AsSize(b);
      case Op::kSubtract: return AsSize(a) - AsSize(b);
      case Op::kMultiply: return AsSize(a) * AsSize(b);
      case Op::kDivide: return AsSize(a) / AsSize(b);
      default: return AsSize(a) % AsSize(b);
    }
  }
  if (infix.swapped) std::swap(a, b);
  const Expr result = ApplyLoosely(infix.op, {a, b});
  return infix.negated ? !result : result;
}

std::optional<Expr> ApplySizeFunction(std::string_view name, absl::Span<const Expr> operands) {
  Dim (*function)(Dim, Dim) = nullptr;
  if (name == "broadcast") function = BroadcastSize;
  if (name == "saturating_add") function = AddSaturating;
  if (name == "saturating_multiply") function = MultiplySaturating;
  if (function == nullptr || operands.empty()) return std::nullopt;
  Dim result = AsSize(operands[0]);
  for (Expr operand : operands.subspan(1)) result = function(result, AsSize(operand));
  return result;
}

Expr ApplyNamed(std::string_view name, std::vector<Expr> operands) {
  if (const std::optional<DType> dtype = FindDType(name); dtype && operands.size() == 1) {
    return Cast(*dtype, operands[0]);
  }
  if (const std::optional<Expr> size = ApplySizeFunction(name, operands)) return *size;
  if (const auto* math = std::ranges::find(kMathNames, name); math != std::end(kMathNames)) {
    const int arity = kMathArities[math - kMathNames];
    Expect(std::ssize(operands) == arity, "expected ", arity, " operands for '", name, "', got ",
           operands.size());
    return Apply(static_cast<Math>(math - kMathNames), std::move(operands));
  }
  const ScalarOpInfo* info = std::ranges::find(
      kScalarOps, name, [](const ScalarOpInfo& candidate) { return FunctionName(candidate.op); });
  Expect(info != std::end(kScalarOps) && info->op != Op::kCast, "unknown function '", name, "'");
  return ApplyLoosely(info->op, std::move(operands));
}

}  // namespace

void ExprParser::Define(std::string_view name, Value value) {
  Expect(values_.emplace(name, value).second, "'", name, "' is defined twice");
}

void ExprParser::ParseDefinition() {
  if (lexer_.Peek(1).spelling == "<") {
    ParseReductionVariable();
    return;
  }
  const std::string_view name = lexer_.Take(kName, "a name").spelling;
  lexer_.Skip("=");
  declaring_ = !in_loops_;
  const Expr expr = ParseExpr();
  declaring_ = false;
  (in_loops_ ? locals_ : globals_)[name] = expr;
}

void ExprParser::EnterLoops(const Shape& domain) {
  in_loops_ = true;
  const Shape variables = LoopVariables(domain);
  for (int axis = 0; axis < domain.rank(); ++axis) {
    locals_[absl::StrCat("i", axis)] = variables[axis];
  }
}

void ExprParser::LeaveLoops() {
  in_loops_ = false;
  locals_.clear();
}

Value ExprParser::ParseValue() {
  const std::string_view name = lexer_.Take(kName, "a value").spelling;
  const auto found = values_.find(name);
  Expect(found != values_.end(), "unknown value '", name, "'");
  return found->second;
}

Expr ExprParser::ParseExpr(Precedence loosest) {
  Expr left = ParseUnary();
  while (true) {
    const Infix* infix = std::ranges::find(kInfixes, lexer_.Peek().spelling, &Infix::sign);
    if (infix == std::end(kInfixes) || infix->precedence < loosest) break;
    lexer_.Skip(infix->sign);
    lexer_.SkipLineEnds();
    left = ApplyInfix(*infix, left, ParseExpr(Tighter(infix->precedence)));
  }
  if (loosest > Precedence::kConditional || !lexer_.Accept("?")) return left;
  const Expr if_true = ParseExpr();
  lexer_.Skip(":");
  lexer_.SkipLineEnds();
  return If(left, if_true, ParseExpr());
}

Expr ExprParser::ParseUnary() {
  if (lexer_.Accept("!") || lexer_.Accept("~")) return !ParseUnary();
  const bool negative = lexer_.Accept("-");
  if (lexer_.Peek().kind == kNumber || lexer_.At("inf") || lexer_.At("nan")) {
    return ParseLiteral(negative);
  }
  if (negative) {
    const Expr operand = ParseUnary();
    return operand.size() ? Expr(-AsSize(operand)) : -operand;
  }
  if (lexer_.Accept("(")) {
    const Expr inner = ParseExpr();
    lexer_.Skip(")");
    return inner;
  }
  return ParseName();
}

Expr ExprParser::ParseLiteral(bool negative) {
  const std::string_view digits = lexer_.Take(lexer_.Peek().kind, "a number").spelling;
  if (uint64_t integer = 0; absl::SimpleAtoi(digits, &integer)) {
    return negative ? -integer : integer;
  }
  double real = 0;
  Expect(absl::SimpleAtod(digits, &real), "expected a number, got '", digits, "'");
  return negative ? -real : real;
}

Scalar ExprParser::ParseNumber(DType dtype) {
  const std::optional<Scalar> number = Cast(dtype, ParseExpr()).constant();
  if (!number) Refuse("expected a number");
  return *number;
}

Expr ExprParser::ParseName() {
  if (lexer_.Accept("true")) return Condition(true);
  if (lexer_.Accept("false")) return Condition(false);
  if (lexer_.Accept("tile")) return TileElement();
  if (lexer_.Peek(1).spelling == "[" && values_.contains(lexer_.Peek().spelling)) {
    const Value tensor = ParseValue();
    return tensor[ParseIndex()];
  }
  const Token& name = lexer_.Take(kName, "an expression");
  if (lexer_.Accept("(")) return ParseCall(name.spelling);
  for (const auto* names : {&locals_, &globals_}) {
    if (auto found = names->find(name.spelling); found != names->end()) return found->second;
  }
  Expect(declaring_, "unknown name '", name.spelling, "'");
  return globals_[name.spelling] = Dim::Symbol(name.Unquoted(), lexer_.RangeOf(name.spelling));
}

Dim ExprParser::ParseReductionVariable() {
  const std::string_view name = lexer_.Take(kName, "a loop variable").spelling;
  lexer_.Skip("<");
  const Dim extent = ParseSize(Precedence::kSum);
  Expr& variable = locals_[name];
  const Dim known = AsSize(variable);
  if (known.kind() != Dim::Kind::kIndex || known.extent() != extent) {
    variable = Dim::FreshIndex(extent);
  }
  return AsSize(variable);
}

Expr ExprParser::ParseCall(std::string_view function) {
  const auto* reduction = std::ranges::find(kReductions, function, &ReductionName::name);
  Expr result;
  if (reduction != std::end(kReductions)) {
    const Dim variable = ParseReductionVariable();
    lexer_.Skip(":");
    result = ReduceOver(reduction->combine, variable, ParseExpr());
  } else if (function == "fault") {
    const DType dtype = ParseDType();
    result = Fault(dtype, Origin(), ParseMessage());
  } else if (function == "bitcast") {
    const DType dtype = ParseDType();
    lexer_.Skip(",");
    result = Bitcast(dtype, ParseExpr());
  } else {
    std::vector<Expr> operands;
    lexer_.List(")", [&] { operands.push_back(ParseExpr()); });
    return ApplyNamed(function, std::move(operands));
  }
  lexer_.Skip(")");
  return result;
}

Dim ExprParser::ParseSize(Precedence loosest) { return AsSize(ParseExpr(loosest)); }

Condition ExprParser::ParseCondition() {
  const Expr test = ParseExpr();
  Expect(test.dtype() == DType::kBool, "expected a condition, got ", test.dtype());
  return Condition(AsSize(test));
}

Shape ExprParser::ParseShape() {
  Shape shape;
  lexer_.Skip("[");
  lexer_.List("]", [&] { shape.push_back(lexer_.Accept("?") ? kVaries : ParseSize()); });
  return shape;
}

Index ExprParser::ParseIndex() {
  Index at;
  lexer_.Skip("[");
  lexer_.List("]", [&] { at.push_back(ParseExpr()); });
  return at;
}

Message<Expr> ExprParser::ParseMessage() {
  Message<Expr> message;
  while (lexer_.Accept(",")) {
    if (lexer_.Peek().kind == kString) {
      message.pieces.back() += lexer_.Take(kString, "text").Unquoted();
    } else {
      message.values.push_back(ParseExpr());
      message.pieces.emplace_back();
    }
  }
  return message;
}

Dim ExprParser::ParseNewSymbol() {
  const Token& name = lexer_.Take(kName, "a symbol");
  const Dim symbol = Dim::Symbol(name.Unquoted(), lexer_.RangeOf(name.spelling));
  Expect(globals_.emplace(name.spelling, symbol).second, "'", name.spelling, "' is defined twice");
  return symbol;
}

DType ExprParser::ParseDType() {
  const std::string_view name = lexer_.Take(kName, "a type").spelling;
  const std::optional<DType> dtype = FindDType(name);
  if (!dtype) Refuse("unknown type '", name, "'");
  return *dtype;
}

Type ExprParser::ParseType() {
  Type type;
  type.is_optional = lexer_.Accept("optional");
  type.is_sequence = lexer_.Accept("sequence");
  type.dtype = ParseDType();
  const std::string_view first = lexer_.Peek(1).spelling;
  if (first == "..." || first == "none") {
    type.rank = first == "..." ? Type::Rank::kVaries : Type::Rank::kVacuous;
    for (std::string_view sign : {std::string_view("["), first, {"]"}}) lexer_.Skip(sign);
    return type;
  }
  declaring_ = true;
  type.shape = ParseShape();
  declaring_ = false;
  return type;
}

}  // namespace limber::text
