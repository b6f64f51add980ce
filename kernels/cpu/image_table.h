#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "absl/log/check.h"
#include "absl/types/span.h"

namespace limber::cpu {

using std::string_view_literals::operator""sv;

// A row of the table that the `routine_images` rule writes.
struct NamedImage {
  std::string_view name;
  std::string_view bytes;
};

inline absl::Span<const std::byte> FindImage(absl::Span<const NamedImage> table,
                                             std::string_view name) {
  const auto* image = std::ranges::find(table, name, &NamedImage::name);
  CHECK(image != table.end()) << "no routine is called " << name;
  return {reinterpret_cast<const std::byte*>(image->bytes.data()), image->bytes.size()};
}

}  // namespace limber::cpu
