#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace limber::strings {

// What can be done with the characters of strings. Moving and comparing them is arithmetic on their
// numbers, and so is not here. Saved programs contain these codes: append, never reuse.
//
// The last three cut each string into pieces. They give the pieces along a new last axis, padded
// with empty strings, and then how many each string has, as int64.
// clang-format off
#define LIMBER_STRING_OPERATIONS(X)                                                                \
  X(1, Join, "join")             /* of two tensors of one shape */                                 \
  X(2, LowerCase, "lower_case")                                                                    \
  X(3, UpperCase, "upper_case")                                                                    \
  X(4, Match, "match")           /* whether the pattern matches the whole string */                \
  X(5, Format, "format")         /* of float64, int64 or uint64 */                                 \
  X(6, Parse, "parse")           /* into float64, int64 or uint64 */                               \
  /* At the delimiter, or at runs of spaces if it is empty; at most `limit` times. */              \
  X(7, Split, "split")                                                                             \
  /* What lies between each pattern's matches in turn, if it has `limit` characters or more. */    \
  X(8, Separate, "separate")                                                                       \
  /* The pattern's longest matches, of `limit` characters or more. */                              \
  X(9, FindAll, "find_all")
// clang-format on

enum class Kind : uint8_t {
#define LIMBER_STRING_OPERATION(code, id, name) k##id = code,
  LIMBER_STRING_OPERATIONS(LIMBER_STRING_OPERATION)
#undef LIMBER_STRING_OPERATION
};

inline constexpr std::pair<Kind, std::string_view> kKinds[] = {
#define LIMBER_STRING_OPERATION(code, id, name) {Kind::k##id, name},
    LIMBER_STRING_OPERATIONS(LIMBER_STRING_OPERATION)
#undef LIMBER_STRING_OPERATION
};

constexpr std::string_view Name(Kind kind) { return kKinds[static_cast<int>(kind) - 1].second; }

struct Operation {
  Kind kind;
  std::vector<std::string> patterns;  // in RE2's syntax, except for a delimiter
  int64_t limit = 0;

  bool cuts() const {
    return kind == Kind::kSplit || kind == Kind::kSeparate || kind == Kind::kFindAll;
  }
};

}  // namespace limber::strings
