#include "compiler/text/expr_printer.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/ir/rewrite.h"

namespace limber::text {
namespace {

using enum Precedence;

// Longer texts are named. That also keeps the text of shared sizes linear.
constexpr size_t kMaxSizeLength = 56;
constexpr size_t kMaxPartLength = 72;
constexpr size_t kMaxListedElements = 16;

// Whether it has the form of the names that the printer makes up.
bool LooksGenerated(std::string_view name) {
  return name.size() > 1 && std::string_view("ciktsv").find(name[0]) != std::string_view::npos &&
         std::ranges::all_of(name.substr(1), absl::ascii_isdigit);
}

std::string NumberText(Scalar number) {
  if (number.dtype == DType::kBool) return number.bits != 0 ? "true" : "false";
  if (IsSigned(number.dtype)) return absl::StrCat(number.integer());
  if (IsUnsigned(number.dtype)) return absl::StrCat(number.bits);
  if (std::isnan(number.real())) return "nan";
  auto shortest = [](auto real) {
    char digits[32];
    return std::string(digits, std::to_chars(digits, std::end(digits), real).ptr);
  };
  std::string text = shortest(static_cast<float>(number.real()));
  if (Scalar::FromReal(number.dtype, std::strtod(text.c_str(), nullptr)) != number) {
    text = shortest(number.real());
  }
  return text.find_first_of(".ei") == std::string::npos ? text + ".0" : text;
}

std::string RangeText(Range range) {
  if (range.low == 0 && range.high == Range::kHighest) return "";
  return absl::StrCat("{", range.low == Range::kLowest ? "" : absl::StrCat(range.low), "..",
                      range.high == Range::kHighest ? "" : absl::StrCat(range.high), "}");
}

// The parts of a message: its text, quoted, around its values.
std::string MessageText(absl::Span<const std::string> pieces,
                        absl::FunctionRef<std::string(size_t)> value) {
  std::string text;
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (i > 0) absl::StrAppend(&text, ", ", value(i - 1));
    if (!pieces[i].empty()) absl::StrAppend(&text, ", ", QuoteText(pieces[i]));
  }
  return text;
}

bool IsReductionVariable(Dim index) { return index.index_number() >= kMaxRank; }
bool IsZeroOrOne(Dim size) { return size.range().low >= 0 && size.range().high <= 1; }

}  // namespace

std::string Spell(std::string_view name) {
  auto is_word = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  const bool plain = !name.empty() && !absl::ascii_isdigit(name[0]) &&
                     std::ranges::all_of(name, is_word) && !LooksGenerated(name) &&
                     std::ranges::count(kKeywords, name) == 0;
  return plain ? std::string(name) : absl::StrCat("'", absl::CEscape(name), "'");
}

std::string QuoteText(std::string_view text) {
  return absl::StrCat("\"", absl::CEscape(text), "\"");
}

std::string ExprPrinter::Text::Within(Precedence context) const {
  return precedence < context ? absl::StrCat("(", text, ")") : text;
}

ExprPrinter::Text ExprPrinter::Binary(const Text& a, std::string_view sign, const Text& b) {
  const Precedence own = std::ranges::find(kInfixes, sign, &Infix::sign)->precedence;
  // Nobody remembers how comparisons and operations on bits rank among themselves.
  const Precedence right = own >= kSum ? Tighter(own) : own <= kBoth ? kEquality : kSum;
  const bool chains = own >= kSum || (own <= kBitAnd && a.precedence == own);
  return {absl::StrCat(a.Within(chains ? own : right), " ", sign, " ", b.Within(right)), own};
}

ExprPrinter::Text ExprPrinter::Function(std::string_view name, absl::Span<const Text> arguments) {
  auto append = [](std::string* out, const Text& argument) { *out += argument.text; };
  return {absl::StrCat(name, "(", absl::StrJoin(arguments, ", ", append), ")")};
}

std::string ExprPrinter::Unique(std::string_view name) {
  std::string candidate(name);
  while (name_uses_.contains(candidate)) candidate = absl::StrCat(name, "_", ++name_uses_[name]);
  name_uses_[candidate] = 0;
  return Spell(candidate);
}

void ExprPrinter::NameInput(Value value, std::string_view name) {
  if (!anonymous_) values_[value] = Unique(name);
}

std::string ExprPrinter::Write(Value value) {
  if (auto found = values_.find(value); found != values_.end()) return found->second;
  const char letter = value.is_constant() ? 'c' : 'v';
  std::string name = values_[value] = letter + absl::StrCat(counts_[letter]++);
  if (!value.is_constant()) return name;
  std::string line = absl::StrCat(name, ": ", Write(value.type()), " = const");
  const size_t width = ByteSize(value.dtype());
  if (value.bytes().size() <= kMaxListedElements * width) {
    std::vector<std::string> elements;
    for (size_t offset = 0; offset < value.bytes().size(); offset += width) {
      elements.push_back(NumberText(Scalar::Read(value.dtype(), &value.bytes()[offset])));
    }
    absl::StrAppend(&line, " {", absl::StrJoin(elements, ", "), "}");
  }
  globals_.push_back(std::move(line));
  return name;
}

std::string ExprPrinter::Write(const Shape& shape) {
  auto append = [&](std::string* out, Dim size) { *out += size == kVaries ? "?" : Write(size); };
  return absl::StrCat("[", absl::StrJoin(shape, ", ", append), "]");
}

std::string ExprPrinter::Write(const Type& type) {
  std::string shape = type.rank == Type::Rank::kVaries ? "[...]" : "[none]";
  if (type.rank == Type::Rank::kKnown) shape = Write(type.shape);
  return absl::StrCat(type.is_optional ? "optional " : "", type.is_sequence ? "sequence " : "",
                      Info(type.dtype).short_name, shape);
}

std::string ExprPrinter::Write(const Message<Dim>& message) {
  return MessageText(message.pieces, [&](size_t i) { return Write(message.values[i]); });
}

std::string ExprPrinter::VariableName(Dim index) {
  if (!IsReductionVariable(index)) return absl::StrCat("i", index.index_number());
  const size_t number = local_.variables.size();
  return local_.variables.try_emplace(index, absl::StrCat("k", number)).first->second;
}

ExprPrinter::Text ExprPrinter::DefineLocally(const Text& text, absl::Span<const Dim> indices) {
  for (Dim index : indices) {
    if (IsReductionVariable(index) && local_.declared_variables.insert(index).second) {
      const std::string extent = SizeText(index.extent()).Within(kSum);
      local_.lines.push_back(absl::StrCat("let ", VariableName(index), " < ", extent));
    }
  }
  const std::string name = absl::StrCat("t", local_.definitions++);
  local_.lines.push_back(absl::StrCat("let ", name, " = ", text.text));
  return {name};
}

ExprPrinter::Text ExprPrinter::SymbolText(Dim symbol) {
  const std::string name = Unique(anonymous_ || symbol.name().empty() ? "d" : symbol.name());
  sizes_[symbol] = {name};
  return {name + RangeText(symbol.range())};
}

ExprPrinter::Text ExprPrinter::SizeText(Dim size) {
  auto& known = size.indices().empty() ? sizes_ : local_.sizes;
  if (auto found = known.find(size); found != known.end()) return found->second;
  if (size.kind() == Dim::Kind::kSymbol) return SymbolText(size);
  if (size.kind() == Dim::Kind::kIndex) return {VariableName(size)};
  Text text = size.kind() == Dim::Kind::kPolynomial ? PolynomialText(size) : AtomText(size);
  if (text.text.size() <= kMaxSizeLength) return text;
  if (!size.indices().empty()) return known[size] = DefineLocally(text, size.indices());
  const std::string name = absl::StrCat("s", counts_['s']++);
  globals_.push_back(absl::StrCat("let ", name, " = ", text.text));
  return known[size] = {name};
}

ExprPrinter::Text ExprPrinter::PolynomialText(Dim polynomial) {
  Text sum;
  auto add = [&](int64_t coefficient, absl::Span<const Dim> factors) {
    const bool first = sum.text.empty();
    const bool subtracts = !first && coefficient < 0 && coefficient != Range::kLowest;
    if (subtracts) coefficient = -coefficient;
    std::vector<std::string> parts;
    if (coefficient != 1 || factors.empty()) parts.push_back(absl::StrCat(coefficient));
    for (Dim factor : factors) {
      const Text text = SizeText(factor);
      parts.push_back(text.Within(coefficient == 1 && factors.size() == 1 ? kProduct : kUnary));
    }
    absl::StrAppend(&sum.text, first ? "" : subtracts ? " - " : " + ", absl::StrJoin(parts, "*"));
    sum.precedence = !first ? kSum : factors.empty() ? kUnary : kProduct;
  };
  // What is added comes before what is subtracted.
  const int64_t constant = polynomial.constant_term();
  for (const Term& term : polynomial.terms()) {
    if (term.coefficient > 0) add(term.coefficient, term.factors);
  }
  const bool constant_first = sum.text.empty() && (constant > 0 || polynomial.constant());
  if (constant_first) add(constant, {});
  for (const Term& term : polynomial.terms()) {
    if (term.coefficient < 0) add(term.coefficient, term.factors);
  }
  if (!constant_first && constant != 0) add(constant, {});
  return sum;
}

ExprPrinter::Text ExprPrinter::AtomText(Dim atom) {
  std::vector<Text> operands;
  for (Dim operand : atom.operands()) operands.push_back(SizeText(operand));
  if (atom.kind() == Dim::Kind::kBroadcast) return Function("broadcast", operands);
  auto tight = [&](std::string_view sign) {
    return Text{absl::StrCat(operands[0].Within(kUnary), sign, operands[1].Within(kUnary)),
                kProduct};
  };
  switch (atom.opcode()) {
    using enum ShapeOpcode;
    case kAdd: return Binary(operands[0], "+", operands[1]);
    case kSubtract: return Binary(operands[0], "-", operands[1]);
    case kMultiply: return tight("*");
    case kFloorDivide: return tight("/");
    case kModulo: return tight("%");
    case kLess: return Binary(operands[0], "<", operands[1]);
    case kEqual: return Binary(operands[0], "==", operands[1]);
    case kMinimum: return Function("min", operands);
    case kMaximum: return Function("max", operands);
    case kAddSaturating: return Function("saturating_add", operands);
    case kMultiplySaturating: return Function("saturating_multiply", operands);
    default: return Function("select", operands);
  }
}

ExprPrinter::Text ExprPrinter::ConditionText(Dim zero_or_one) {
  using enum ShapeOpcode;
  if (zero_or_one.constant()) return {zero_or_one == 0 ? "false" : "true"};
  const bool negated = zero_or_one.constant_term() == 1 && zero_or_one.terms().size() == 1;
  const Dim atom = negated ? 1 - zero_or_one : zero_or_one;
  if (atom.Is(kLess) || atom.Is(kEqual)) {
    const Text a = SizeText(atom.operands()[0]);
    const std::string_view sign = atom.Is(kLess) ? (negated ? ">=" : "<") : (negated ? "!=" : "==");
    return Binary(a, sign, SizeText(atom.operands()[1]));
  }
  // Only while it is short, as its parts may be shared.
  if ((atom.Is(kMinimum) || atom.Is(kMaximum)) &&
      std::ranges::all_of(atom.operands(), IsZeroOrOne) &&
      ToString(atom).size() <= 3 * kMaxSizeLength) {
    const Text a = ConditionText(atom.operands()[0]);
    const Text both = Binary(a, atom.Is(kMinimum) ? "&&" : "||", ConditionText(atom.operands()[1]));
    return negated ? Text{"!" + both.Within(kUnary), kUnary} : both;
  }
  return Function("bool", {SizeText(zero_or_one)});
}

std::vector<ExprPrinter::Text> ExprPrinter::OperandTexts(Expr expr) {
  const bool selects = expr.op() == Op::kSelect || expr.op() == Op::kIf;
  const bool type_is_shown = (IsScalarOp(expr.op()) || expr.op() == Op::kMath) &&
                             std::ranges::any_of(expr.operands().subspan(selects ? 1 : 0),
                                                 [](Expr operand) { return !operand.constant(); });
  std::vector<Text> texts;
  for (Expr operand : expr.operands()) {
    const std::optional<Scalar> constant = operand.constant();
    texts.push_back(constant && type_is_shown ? Text{NumberText(*constant), kUnary}
                                              : local_.parts.at(operand));
  }
  return texts;
}

ExprPrinter::Text ExprPrinter::ScalarOpText(Expr expr, absl::Span<const Text> operands) {
  using enum Op;
  const Op op = expr.op();
  const bool logical = expr.dtype() == DType::kBool;
  const std::string_view type = Info(expr.dtype()).short_name;
  // The signs of these would mean a Dim's arithmetic, which rounds down and does not wrap around.
  const bool of_sizes =
      std::ranges::all_of(expr.operands(), [](Expr operand) { return operand.size().has_value(); });
  const bool by_name = op == kDivide || op == kRemainder ? IsInteger(expr.dtype()) : of_sizes;
  switch (op) {
    case kCast: return Function(type, operands);
    case kBitcast: return Function("bitcast", {{std::string(type)}, operands[0]});
    case kNot: return {(logical ? "!" : "~") + operands[0].Within(kUnary), kUnary};
    case kNegate:
      if (!by_name) return {"-" + operands[0].Within(kPrimary), kUnary};
      break;
    case kAnd: return Binary(operands[0], logical ? "&&" : "&", operands[1]);
    case kOr: return Binary(operands[0], logical ? "||" : "|", operands[1]);
    case kIf:
      return {absl::StrCat(operands[0].Within(kEither), " ? ", operands[1].Within(kEither), " : ",
                           operands[2].text),
              kConditional};
    default: break;
  }
  const Infix* infix = std::ranges::find(kInfixes, op, &Infix::op);
  if (by_name || infix == std::end(kInfixes)) return Function(FunctionName(op), operands);
  return Binary(operands[0], infix->sign, operands[1]);
}

ExprPrinter::Text ExprPrinter::PartText(Expr expr) {
  const std::string_view type = Info(expr.dtype()).short_name;
  if (const std::optional<Dim> size = expr.size()) {
    if (expr.dtype() == DType::kBool) return ConditionText(*size);
    const bool looks_logical = size->kind() == Dim::Kind::kOperation && IsZeroOrOne(*size) &&
                               !size->Is(ShapeOpcode::kModulo) &&
                               !size->Is(ShapeOpcode::kFloorDivide);
    return looks_logical ? Function(type, {SizeText(*size)}) : SizeText(*size);
  }
  if (const std::optional<Scalar> constant = expr.constant()) {
    return Function(type, {{NumberText(*constant)}});
  }
  const std::vector<Text> operands = OperandTexts(expr);
  switch (expr.op()) {
    case Op::kLoad: {
      std::string index = Function("", operands).text;
      index.front() = '[';
      index.back() = ']';
      return {Write(expr.tensor()) + index};
    }
    case Op::kTile: return {"tile"};
    case Op::kReduce: {
      const std::string variable = VariableName(expr.variable());
      return {absl::StrCat(
          std::ranges::find(kReductions, expr.combine(), &ReductionName::combine)->name, "(",
          variable, " < ", SizeText(expr.variable().extent()).Within(kSum), ": ", operands[0].text,
          ")")};
    }
    case Op::kFault:
      return {absl::StrCat(
          "fault(", type,
          MessageText(expr.fault().pieces, [&](size_t i) { return operands[i].text; }), ")")};
    case Op::kMath: return Function(kMathNames[static_cast<int>(expr.function())], operands);
    default: return ScalarOpText(expr, operands);
  }
}

std::vector<std::string> ExprPrinter::Write(absl::Span<const Expr> roots) {
  std::vector<Expr> parts;
  absl::flat_hash_map<Expr, int> uses;
  for (Expr root : roots) {
    ForEachPart(root, [&](Expr part) {
      if (!uses.try_emplace(part).second) return;
      parts.push_back(part);
      for (Expr operand : part.operands()) ++uses[operand];
    });
    ++uses[root];
  }
  for (Expr part : parts) {
    const Text text = PartText(part);
    const bool is_long = text.text.size() > kMaxPartLength && std::ranges::count(roots, part) == 0;
    const bool named = part.operands().empty() ? part.op() == Op::kFault && uses[part] > 1
                                               : is_long || uses[part] > 1;
    local_.parts[part] = named ? DefineLocally(text, part.indices()) : text;
  }
  std::vector<std::string> texts;
  for (Expr root : roots) texts.push_back(local_.parts[root].text);
  return texts;
}

}  // namespace limber::text
