#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "cache/compiled_model.h"

namespace limber::cache {

// Files that only this user can read or write, of which those used longest ago make room for new
// ones. Any threads and processes may use one folder at once, and be killed at any point.
class CacheFolder {
 public:
  // The one in the user's home, and if that cannot be written, one among the temporary files. Those
  // that cannot be used are left out.
  static absl::StatusOr<std::vector<CacheFolder>> OfUser();

  bool is_writable() const { return is_writable_; }
  // Random bytes for the digests that name its files, so that no model can be made to pass for
  // another.
  const std::string& secret() const { return secret_; }

  // Counts as a use. It gives none if the file is missing, or if someone else may have written it.
  Descriptor Open(const std::string& name) const;

  // `write` makes the file at a path, atomically.
  bool Store(const std::string& name, int64_t bytes,
             absl::FunctionRef<absl::Status(const std::string& path)> write) const;
  bool Store(const std::string& name, std::string_view contents) const;

  // Waits until no other process has the turn for `key`. The turn lasts as long as the result. It
  // only saves work: threads of one process do not wait for each other.
  absl::StatusOr<Descriptor> AwaitTurn(std::string_view key, const Poll& poll) const;

 private:
  CacheFolder(std::filesystem::path path, int64_t limit) : path_(std::move(path)), limit_(limit) {}

  static std::optional<CacheFolder> At(const std::filesystem::path& path, int64_t limit);
  bool FindSecret();
  void TrimTo(int64_t bytes) const;

  std::filesystem::path path_;
  int64_t limit_;
  bool is_writable_ = false;
  std::string secret_;
};

}  // namespace limber::cache
