#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace limber::formats {

// What precedes the elements in a `.npy` file.
struct NpyHeader {
  std::string descr;  // byte order, kind and width, such as "<f4"
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

// Reads a header of format version 1, 2 or 3, and removes it from the front of `file`.
absl::StatusOr<NpyHeader> ConsumeNpyHeader(std::string_view& file);

std::string FormatNpyHeader(const NpyHeader& header);

}  // namespace limber::formats
