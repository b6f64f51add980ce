#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/ir/expr.h"
#include "compiler/text/syntax.h"

namespace limber::text {

// `name` as it is, or in single quotes if it could be taken for something else.
std::string Spell(std::string_view name);
std::string QuoteText(std::string_view text);

// Writes values, sizes, types and expressions, and keeps their names. What it writes may use names
// that are new; the caller takes their definitions and puts them first.
class ExprPrinter {
 public:
  explicit ExprPrinter(bool anonymous) : anonymous_(anonymous) {}

  void NameInput(Value value, std::string_view name);

  std::string Write(Value value);
  std::string Write(Dim size) { return SizeText(size).text; }
  std::string Write(Condition condition) { return ConditionText(condition.value()).text; }
  std::string Write(const Shape& shape);
  std::string Write(const Type& type);
  std::string Write(const Message<Dim>& message);
  // Expressions over the same loop variables, which may share parts.
  std::vector<std::string> Write(absl::Span<const Expr> roots);

  // Constants and long sizes, which hold for the rest of the graph.
  std::vector<std::string> TakeGlobalDefinitions() { return std::exchange(globals_, {}); }
  // Parts of the expressions written since the last call. Their names may then be used again.
  std::vector<std::string> TakeLocalDefinitions() { return std::exchange(local_, {}).lines; }

 private:
  struct Text {
    std::string text;
    Precedence precedence = Precedence::kPrimary;

    std::string Within(Precedence context) const;
  };

  struct Local {
    std::vector<std::string> lines;
    absl::flat_hash_map<Dim, Text> sizes;
    absl::flat_hash_map<Expr, Text> parts;
    absl::flat_hash_map<Dim, std::string> variables;
    absl::flat_hash_set<Dim> declared_variables;
    int definitions = 0;
  };

  static Text Binary(const Text& a, std::string_view sign, const Text& b);
  static Text Function(std::string_view name, absl::Span<const Text> arguments);

  std::string Unique(std::string_view name);
  Text DefineLocally(const Text& text, absl::Span<const Dim> indices);
  std::string VariableName(Dim index);

  Text SymbolText(Dim symbol);
  Text SizeText(Dim size);
  Text PolynomialText(Dim polynomial);
  Text AtomText(Dim atom);
  Text ConditionText(Dim zero_or_one);

  std::vector<Text> OperandTexts(Expr expr);
  Text PartText(Expr expr);
  Text ScalarOpText(Expr expr, absl::Span<const Text> operands);

  bool anonymous_;
  absl::flat_hash_map<std::string, int> name_uses_;
  absl::flat_hash_map<char, int> counts_;  // of generated names, by their letter
  absl::flat_hash_map<Value, std::string> values_;
  absl::flat_hash_map<Dim, Text> sizes_;
  std::vector<std::string> globals_;
  Local local_;
};

}  // namespace limber::text
