#include "compiler/import/torch/formula.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "compiler/import/torch/numbers.h"

namespace limber::torch_import {
namespace {

constexpr int kMaxDepth = 200;
constexpr size_t kMaxLength = 1 << 16;

enum Precedence : uint8_t {
  kTernary,
  kOr,
  kAnd,
  kNot,
  kComparison,
  kBitOr,
  kBitXor,
  kBitAnd,
  kShift,
  kSum,
  kProduct,
  kSign,
  kPower,
};

struct Infix {
  std::string_view token;
  Precedence precedence;
  std::string_view function;
};

// A token stands before those that are its prefixes.
constexpr Infix kInfixes[] = {
    {"or ", kOr, "or_"},        {"and ", kAnd, "and_"},    {"==", kComparison, "eq"},
    {"!=", kComparison, "ne"},  {"<=", kComparison, "le"}, {">=", kComparison, "ge"},
    {"<<", kShift, "lshift"},   {">>", kShift, "rshift"},  {"<", kComparison, "lt"},
    {">", kComparison, "gt"},   {"|", kBitOr, "or_"},      {"^", kBitXor, "xor"},
    {"&", kBitAnd, "and_"},     {"+", kSum, "add"},        {"-", kSum, "sub"},
    {"**", kPower, "pow"},      {"*", kProduct, "mul"},    {"//", kProduct, "floordiv"},
    {"/", kProduct, "truediv"}, {"%", kProduct, "mod"},
};

// SymPy's and Python's other names for the NumberFunctions.
constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {
    {"Add", "add"},
    {"Mul", "mul"},
    {"Pow", "pow"},
    {"PowByNatural", "pow"},
    {"FloatPow", "pow"},
    {"FloorDiv", "floordiv"},
    {"CleanDiv", "floordiv"},
    {"Mod", "mod"},
    {"PythonMod", "mod"},
    {"Rational", "truediv"},
    {"IntTrueDiv", "truediv"},
    {"FloatTrueDiv", "truediv"},
    {"Max", "sym_max"},
    {"max", "sym_max"},
    {"Min", "sym_min"},
    {"min", "sym_min"},
    {"Integer", "pos"},
    {"Identity", "pos"},
    {"Abs", "abs"},
    {"Float", "sym_float"},
    {"ToFloat", "sym_float"},
    {"float", "sym_float"},
    {"int", "trunc"},
    {"TruncToInt", "trunc"},
    {"FloorToInt", "floor"},
    {"CeilToInt", "ceil"},
    {"ceiling", "ceil"},
    {"RoundToInt", "round"},
    {"sqrt", "sym_sqrt"},
    {"_sym_sqrt", "sym_sqrt"},
    {"OpaqueUnaryFn_sqrt", "sym_sqrt"},
};

// Evaluates as it parses.
class Parser {
 public:
  Parser(Builder& op, std::string_view text, Vocabulary& vocabulary)
      : op_(op), rest_(text), vocabulary_(vocabulary) {
    Expect(text.size() <= kMaxLength, "a formula is longer than ", kMaxLength, " characters");
  }

  Expr Parse(int least = kTernary) {
    Expect(++depth_ <= kMaxDepth, "a formula is nested more than ", kMaxDepth, " deep");
    Expr left = Prefixed();
    std::optional<Expr> compared;  // the middle of a < b < c
    for (const Infix* infix = NextInfix(); infix != nullptr && infix->precedence >= least;
         infix = NextInfix()) {
      Take(infix->token);
      const Expr right = Parse(infix->precedence == kPower ? kSign : infix->precedence + 1);
      const bool compares = infix->precedence == kComparison;
      left = compares && compared ? left && Call(infix->function, {*compared, right})
                                  : Call(infix->function, {left, right});
      compared = compares ? std::optional(right) : std::nullopt;
    }
    if (least == kTernary && Take("if ")) {
      const Expr test = Parse(kOr);
      Need("else");
      left = Call("sym_ite", {test, left, Parse()});
    }
    --depth_;
    return left;
  }

  bool Take(std::string_view token) { return absl::ConsumePrefix(&Rest(), token); }

  std::string_view& Rest() { return rest_ = absl::StripLeadingAsciiWhitespace(rest_); }

  [[noreturn]] void Fail() { Refuse("cannot understand '", Rest().substr(0, 40), "'"); }

 private:
  Expr Call(std::string_view name, const std::vector<Expr>& operands) {
    return CallNumberFunction(op_, name, operands);
  }

  void Need(std::string_view token) {
    if (!Take(token)) Fail();
  }

  const Infix* NextInfix() {
    const auto* found = std::ranges::find_if(
        kInfixes, [&](const Infix& infix) { return Rest().starts_with(infix.token); });
    return found == std::end(kInfixes) ? nullptr : found;
  }

  std::string Word() {
    const auto end =
        std::ranges::find_if(Rest(), [](char c) { return !absl::ascii_isalnum(c) && c != '_'; });
    const std::string word(rest_.begin(), end);
    if (word.empty()) Fail();
    rest_.remove_prefix(word.size());
    return word;
  }

  bool AtString() { return Rest().starts_with('\'') || rest_.starts_with('"'); }

  std::string String() {
    const size_t end = AtString() ? rest_.find(rest_[0], 1) : rest_.npos;
    if (end == rest_.npos) Fail();
    const std::string text(rest_.substr(1, end - 1));
    rest_.remove_prefix(end + 1);
    return text;
  }

  Expr Number(std::string_view text) {
    if (int64_t whole = 0; absl::SimpleAtoi(text, &whole)) return Dim(whole);
    double real = 0;
    Expect(absl::SimpleAtod(text, &real), "expected a number, got '", text, "'");
    return Scalar::FromReal(DType::kFloat64, real);
  }

  Expr Literal() {
    size_t end = std::min(rest_.find_first_not_of("0123456789."), rest_.size());
    if (rest_.substr(end).starts_with('e')) {
      end = std::min(rest_.find_first_not_of("0123456789", end + 2), rest_.size());
    }
    const Expr number = Number(rest_.substr(0, end));
    rest_.remove_prefix(end);
    return number;
  }

  Expr Prefixed() {
    if (Take("not ") || (Rest().starts_with("not(") && Take("not"))) {
      return Call("sym_not", {Parse(kNot)});
    }
    if (Take("-")) return Call("neg", {Parse(kSign)});
    if (Take("(")) {
      const Expr inner = Parse();
      Need(")");
      return inner;
    }
    if (AtString()) return Number(String());  // as in Float('0.5')
    if (!rest_.empty() && absl::ascii_isdigit(rest_[0])) return Literal();
    return Named();
  }

  Expr Named() {
    std::string name = Word();
    if (name == "L") return Input();
    while (Take(".")) name = Word();  // as in math.floor
    if (name == "True" || name == "False") return Condition(name == "True");
    if (name == "inf") return Scalar::FromReal(DType::kFloat64, INFINITY);
    if (!Take("(")) return vocabulary_.Symbol(name);
    if (name == "Symbol") {
      const std::string symbol = String();
      SkipKeywords();
      return vocabulary_.Symbol(symbol);
    }
    std::vector<Expr> operands = {Parse()};
    while (name != "Float" && Take(",")) operands.push_back(Parse());
    SkipKeywords();
    for (const auto& [synonym, function] : kSynonyms) {
      if (name == synonym) return Call(function, operands);
    }
    return Call(name, operands);
  }

  // As in ", integer=True)".
  void SkipKeywords() {
    while (Take(",")) {
      Word();
      Need("=");
      Word();
    }
    Need(")");
  }

  Expr Input() {
    InputPath path;
    while (true) {
      if (Take("[")) {
        path.push_back(AtString() ? String() : Word());
        Need("]");
      } else if (Take(".size()") || Take(".shape[")) {
        Take("[");
        return vocabulary_.InputSize(path, Axis());
      } else if (Take(".stride()[")) {  // Inputs are dense and row-major.
        return Product(vocabulary_.InputShape(path).From(Axis() + 1));
      } else if (Take(".storage_offset()")) {
        return Dim(0);
      } else if (Take(".")) {
        path.push_back(Word());
      } else {
        return vocabulary_.Input(path);
      }
    }
  }

  int Axis() {
    int axis = 0;
    if (!absl::SimpleAtoi(Word(), &axis)) Fail();
    Need("]");
    return axis;
  }

  Builder& op_;
  std::string_view rest_;
  Vocabulary& vocabulary_;
  int depth_ = 0;
};

}  // namespace

Expr EvaluateFormula(Builder& op, std::string_view text, Vocabulary& vocabulary) {
  Parser parser(op, text, vocabulary);
  const Expr value = parser.Parse();
  if (!parser.Rest().empty()) parser.Fail();
  return value;
}

std::optional<Dim> EquationDifference(Builder& op, std::string_view text, Vocabulary& vocabulary) {
  Parser parser(op, text, vocabulary);
  const std::optional<Dim> left = parser.Parse(kComparison + 1).size();
  if (!left || !parser.Take("==")) return std::nullopt;
  const std::optional<Dim> right = parser.Parse(kComparison + 1).size();
  if (!right || !parser.Rest().empty()) return std::nullopt;
  return *left - *right;
}

}  // namespace limber::torch_import
