#include "formats/npy_strings.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "strings/conversions.h"

namespace limber::formats {
namespace {

constexpr std::string_view kStringKinds = "SU";

std::optional<std::string> FromUtf32(std::string_view element, bool big_endian) {
  std::u32string characters(element.size() / sizeof(char32_t), 0);
  std::memcpy(characters.data(), element.data(), element.size());
  if (big_endian) {
    for (char32_t& character : characters) character = __builtin_bswap32(character);
  }
  return strings::Encode(characters);
}

}  // namespace

bool IsStringDescr(std::string_view descr) { return descr.find_first_of(kStringKinds) <= 1; }

absl::StatusOr<std::vector<std::string>> DecodeNpyStrings(std::string_view descr, int64_t count,
                                                          std::string_view elements) {
  const size_t kind = descr.find_first_of(kStringKinds);
  const bool is_utf32 = descr[kind] == 'U';
  uint32_t length = 0;
  const bool has_length = absl::SimpleAtoi(descr.substr(kind + 1), &length) && length > 0;
  const size_t width = length * (is_utf32 ? sizeof(char32_t) : 1);
  if (!has_length || elements.size() % width != 0 || elements.size() / width != count) {
    return absl::InvalidArgumentError(absl::StrCat("expected ", count, " strings of '", descr,
                                                   "', got ", elements.size(), " bytes"));
  }
  std::vector<std::string> strings;
  for (size_t at = 0; at < elements.size(); at += width) {
    const std::string_view element = elements.substr(at, width);
    const std::optional<std::string> text =
        is_utf32 ? FromUtf32(element, descr.starts_with('>')) : std::string(element);
    if (!text) return absl::InvalidArgumentError("a string is not valid Unicode");
    strings.push_back(text->substr(0, text->find_last_not_of('\0') + 1));
  }
  return strings;
}

absl::StatusOr<NpyStrings> EncodeNpyStrings(const Array& array) {
  std::vector<std::u32string> rows;
  size_t length = 1;
  for (size_t i = 0; i < array.element_count(); ++i) {
    std::optional<std::u32string> row = strings::Decode(array.string_at(i));
    if (!row || row->ends_with(U'\0')) {
      return absl::InvalidArgumentError(
          "a .npz file cannot hold a string that is not UTF-8 or ends in NUL; use a folder");
    }
    length = std::max(length, rows.emplace_back(*std::move(row)).size());
  }
  NpyStrings encoded{absl::StrCat("<U", length)};
  for (std::u32string& row : rows) {
    row.resize(length);
    encoded.elements.append(reinterpret_cast<const char*>(row.data()), length * sizeof(char32_t));
  }
  return encoded;
}

}  // namespace limber::formats
