#pragma once

#include <optional>
#include <string>
#include <string_view>

// Strings are UTF-8. Each of these gives nothing for text that is not valid in its encoding.
namespace limber::strings {

std::optional<std::u32string> Decode(std::string_view text);
std::optional<std::string> Encode(std::u32string_view characters);

// Character by character, so the length in characters stays, and in no language's own way.
std::optional<std::string> LowerCase(std::string_view text);
std::optional<std::string> UpperCase(std::string_view text);

}  // namespace limber::strings
