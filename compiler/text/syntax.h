#pragma once

#include <cstdint>
#include <string_view>

#include "compiler/ir/op.h"

// What the printer and the parser must agree on. printer.h describes the language.
namespace limber::text {

// As in C, loosest first.
enum class Precedence : uint8_t {
  kConditional,
  kEither,
  kBoth,
  kBitOr,
  kBitXor,
  kBitAnd,
  kEquality,
  kOrder,
  kShift,
  kSum,
  kProduct,
  kUnary,
  kPrimary,
};

constexpr Precedence Tighter(Precedence precedence) {
  return static_cast<Precedence>(static_cast<int>(precedence) + 1);
}

struct Infix {
  std::string_view sign;
  Precedence precedence;
  Op op;
  bool swapped = false;
  bool negated = false;
};

inline constexpr Infix kInfixes[] = {
    {"||", Precedence::kEither, Op::kOr},
    {"&&", Precedence::kBoth, Op::kAnd},
    {"|", Precedence::kBitOr, Op::kOr},
    {"^", Precedence::kBitXor, Op::kXor},
    {"&", Precedence::kBitAnd, Op::kAnd},
    {"==", Precedence::kEquality, Op::kEqual},
    {"!=", Precedence::kEquality, Op::kEqual, false, true},
    {"<", Precedence::kOrder, Op::kLess},
    {"<=", Precedence::kOrder, Op::kLessEqual},
    {">", Precedence::kOrder, Op::kLess, true},
    {">=", Precedence::kOrder, Op::kLessEqual, true},
    {"<<", Precedence::kShift, Op::kShiftLeft},
    {">>", Precedence::kShift, Op::kShiftRight},
    {"+", Precedence::kSum, Op::kAdd},
    {"-", Precedence::kSum, Op::kSubtract},
    {"*", Precedence::kProduct, Op::kMultiply},
    {"/", Precedence::kProduct, Op::kDivide},
    {"%", Precedence::kProduct, Op::kRemainder},
};

constexpr std::string_view FunctionName(Op op) {
  if (op == Op::kMinimum) return "min";
  return op == Op::kMaximum ? "max" : Info(op).name;
}

struct ReductionName {
  std::string_view name;
  Op combine;
};

inline constexpr ReductionName kReductions[] = {
    {"sum", Op::kAdd},
    {"product", Op::kMultiply},
    {"least", Op::kMinimum},
    {"greatest", Op::kMaximum},
};

// In the order of primitive::Read::Source.
inline constexpr std::string_view kReadSources[] = {"scalar", "length", "presence",
                                                    "repeatable_seed", "random_seed"};

// A name that is one of these is quoted.
inline constexpr std::string_view kKeywords[] = {
    "alias", "call",    "composite", "concatenate", "const",        "element", "erase",
    "false", "if",      "inf",       "insert",      "let",          "loop",    "nan",
    "none",  "nothing", "read",      "require",     "new_sequence", "return",  "sort",
    "stack", "tile",    "true",      "update",      "while",        "yield",
};

}  // namespace limber::text
