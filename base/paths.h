#pragma once

#include <filesystem>
#include <string_view>
#include <system_error>

#include "absl/strings/match.h"

namespace limber {

// In any letter case. `extension` has its dot.
inline bool HasExtension(const std::filesystem::path& path, std::string_view extension) {
  return absl::EndsWithIgnoreCase(path.native(), extension);
}

// Whether both lead to one file that exists, through whatever links.
inline bool IsSameFile(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::error_code ignored;
  return std::filesystem::equivalent(a, b, ignored);
}

// Where a model's external data lies: in `given`, or else beside it.
inline std::filesystem::path DataFolder(const std::filesystem::path& model,
                                        const std::filesystem::path& given) {
  if (!given.empty()) return given;
  return model.has_parent_path() ? model.parent_path() : ".";
}

// Whether writing a file there would destroy anything.
inline bool HoldsData(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::is_regular_file(path, error) && !std::filesystem::is_empty(path, error);
}

}  // namespace limber
