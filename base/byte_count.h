#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

namespace limber {

// Such as 1048576, 512M, 1.5G or 2GiB. The units are powers of 1024.
inline std::optional<int64_t> ParseByteCount(std::string_view text) {
  const std::string lower = absl::AsciiStrToLower(text);
  std::string_view digits = absl::StripSuffix(absl::StripSuffix(lower, "b"), "i");
  const size_t unit =
      digits.empty() ? std::string_view::npos : std::string_view("kmgt").find(digits.back());
  const bool has_unit = unit != std::string_view::npos;
  digits.remove_suffix(has_unit ? 1 : 0);
  double number = 0;
  if (!absl::SimpleAtod(digits, &number)) return std::nullopt;
  if (has_unit) number = std::ldexp(number, 10 * static_cast<int>(unit + 1));
  if (!(number >= 0 && number < 0x1p63)) return std::nullopt;
  return static_cast<int64_t>(number);
}

}  // namespace limber
