#include "strings/conversions.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "utf8proc.h"

namespace limber::strings {
namespace {

bool IsAscii(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isascii); }

std::optional<std::string> MapCharacters(std::string_view text, int32_t (*map)(int32_t)) {
  std::optional<std::u32string> characters = Decode(text);
  if (!characters) return std::nullopt;
  for (char32_t& character : *characters) character = map(static_cast<int32_t>(character));
  return Encode(*characters);
}

// Unicode gives the sharp s no capital of one character, although utf8proc does.
int32_t ToUpper(int32_t character) {
  return character == U'ß' ? character : utf8proc_toupper(character);
}

}  // namespace

std::optional<std::u32string> Decode(std::string_view text) {
  std::u32string characters;
  while (!text.empty()) {
    int32_t character = 0;
    const auto bytes = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()),
                                        std::ssize(text), &character);
    if (bytes < 0) return std::nullopt;
    characters += static_cast<char32_t>(character);
    text.remove_prefix(bytes);
  }
  return characters;
}

std::optional<std::string> Encode(std::u32string_view characters) {
  std::string text;
  for (const char32_t character : characters) {
    const auto code = static_cast<int32_t>(character);
    if (!utf8proc_codepoint_valid(code)) return std::nullopt;
    uint8_t bytes[4];
    text.append(bytes, bytes + utf8proc_encode_char(code, bytes));
  }
  return text;
}

std::optional<std::string> LowerCase(std::string_view text) {
  return IsAscii(text) ? absl::AsciiStrToLower(text) : MapCharacters(text, utf8proc_tolower);
}

std::optional<std::string> UpperCase(std::string_view text) {
  return IsAscii(text) ? absl::AsciiStrToUpper(text) : MapCharacters(text, ToUpper);
}

}  // namespace limber::strings
