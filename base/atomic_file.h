#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace limber {

// A file that appears whole at Commit, or not at all. Whoever has the file that it replaces open or
// mapped keeps the old contents, and nobody gains access who had none. A device or a pipe cannot be
// replaced, and is written directly.
class AtomicFile {
 public:
  static absl::StatusOr<AtomicFile> Create(const std::string& path);

  AtomicFile(AtomicFile&& other) noexcept;
  AtomicFile& operator=(AtomicFile&&) = delete;
  ~AtomicFile();

  absl::Status Append(absl::Span<const std::byte> bytes);
  absl::Status Append(std::string_view text);
  // Ends the writing, ahead of Commit, so that many files can wait to appear together.
  absl::Status Close();
  absl::Status Commit();

 private:
  explicit AtomicFile(std::string path) : path_(std::move(path)) {}

  absl::Status Failure(int error_number) const;

  std::string path_;         // as the caller gave it
  std::string destination_;  // with symbolic links followed
  std::string temporary_;    // empty when there is nothing to rename or remove
  int descriptor_ = -1;
};

absl::Status WriteFileAtomically(const std::string& path, std::string_view contents);

}  // namespace limber
