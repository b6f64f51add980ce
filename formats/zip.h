#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

struct zip;

// ZIP archives. An entry's name is only ever text: nothing is extracted to a path.
namespace limber::formats {

class ZipReader {
 public:
  // An error names the path.
  static absl::StatusOr<ZipReader> Open(const std::string& path);

  const std::vector<std::string>& names() const { return names_; }

  // The contents of the entry `names()[index]`, checked against its CRC.
  absl::StatusOr<std::shared_ptr<const std::string>> Read(size_t index);

 private:
  std::shared_ptr<zip> archive_;
  std::vector<std::string> names_;
};

struct ZipEntry {
  std::string name;
  std::vector<std::string_view> pieces;  // The contents are these, joined.
};

// Writes the entries uncompressed, atomically and reproducibly.
absl::Status WriteZip(const std::string& path, absl::Span<const ZipEntry> entries);

// Whether the file is an archive with the comment that WriteZip gives its own.
bool IsWrittenByLimber(const std::string& path);

}  // namespace limber::formats
