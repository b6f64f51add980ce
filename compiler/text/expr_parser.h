#pragma once

#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/expr.h"
#include "compiler/text/lexer.h"
#include "compiler/text/syntax.h"

namespace limber::text {

// Reads values, sizes, types and expressions, and keeps their names. Throws ModelError.
class ExprParser {
 public:
  explicit ExprParser(Lexer& lexer) : lexer_(lexer) {}

  void Define(std::string_view name, Value value);
  // What follows `let`.
  void ParseDefinition();

  // Between these two, i0, i1, ... are the loop variables of `domain`, and definitions are local.
  void EnterLoops(const Shape& domain);
  void LeaveLoops();

  Value ParseValue();
  Expr ParseExpr(Precedence loosest = Precedence::kConditional);
  Scalar ParseNumber(DType dtype);
  Dim ParseSize(Precedence loosest = Precedence::kConditional);
  Condition ParseCondition();
  Shape ParseShape();
  Index ParseIndex();
  // Each part follows a comma.
  Message<Expr> ParseMessage();

  // In these two, and in a definition outside loops, an unknown name is a new symbol.
  Dim ParseNewSymbol();
  Type ParseType();

 private:
  DType ParseDType();
  Expr ParseUnary();
  Expr ParseLiteral(bool negative);
  Expr ParseName();
  Expr ParseCall(std::string_view function);
  Dim ParseReductionVariable();

  Lexer& lexer_;
  absl::flat_hash_map<std::string, Value> values_;
  absl::flat_hash_map<std::string, Expr> globals_;
  absl::flat_hash_map<std::string, Expr> locals_;
  bool in_loops_ = false;
  bool declaring_ = false;
};

}  // namespace limber::text
