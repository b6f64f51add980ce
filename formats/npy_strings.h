#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/array.h"

// NumPy's strings have one width, and are padded with NULs: of bytes ("S8") or of UTF-32 ("<U8").
namespace limber::formats {

bool IsStringDescr(std::string_view descr);

// The strings in the order in which `elements` holds them, as UTF-8.
absl::StatusOr<std::vector<std::string>> DecodeNpyStrings(std::string_view descr, int64_t count,
                                                          std::string_view elements);

struct NpyStrings {
  std::string descr;
  std::string elements;
};
absl::StatusOr<NpyStrings> EncodeNpyStrings(const Array& array);

}  // namespace limber::formats
