#pragma once

#include <string>
#include <vector>

#include "compiler/ir/builder.h"

// Operators on the characters of strings.
namespace limber {

// The operands are broadcast against each other.
Value JoinStrings(Builder& op, Value a, Value b);
Value MatchesPattern(Builder& op, Value x, const std::string& pattern);

// A Cast to strings, or from them.
Value FormatNumbers(Builder& op, Value x);
Value ParseNumbers(Builder& op, Value x, DType dtype);

struct Pieces {
  Value pieces;  // along a new last axis, padded with empty strings
  Value counts;
};
Pieces CutStrings(Builder& op, Value x, strings::Operation operation);

// The pieces padded with `padding`, and if `marks` between the characters 2 and 3.
Value PadPieces(Builder& op, const Pieces& cut, const std::string& padding, bool marks);

enum class CaseChange : uint8_t { kNone, kLower, kUpper };

struct Normalization {
  CaseChange case_change;
  std::vector<std::string> stop_words;
  bool stop_words_match_case;
};
// `x` is a list or one row. Where no string is left, the result is one empty string.
Value NormalizeStrings(Builder& op, Value x, const Normalization& normalization);

}  // namespace limber
