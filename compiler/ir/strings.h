#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "compiler/ir/value.h"

// A string is its number in one table, which the program takes along. Equal strings have equal
// numbers, in the run too, and the empty string has 0. Like Dims, strings are never freed.
namespace limber {

Scalar StringScalar(std::string_view text);
std::string_view StringOf(Scalar string);

Value StringConstant(Shape shape, absl::Span<const std::string> elements);
// The same from `positions`, which are uint32s, in a list of strings.
Value StringConstant(Shape shape, absl::Span<const std::byte> positions,
                     absl::Span<const std::string> strings);

// In the order of their numbers.
std::vector<std::string> AllStrings();

}  // namespace limber
