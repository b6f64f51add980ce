#include "base/atomic_file.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace limber {

namespace fs = std::filesystem;

namespace {

constexpr char kAccessList[] = "system.posix_acl_access";

// Gives a private file the owner and the permissions of the one at `path`, as far as that is
// allowed. Whatever fails leaves it more private.
void InheritAccess(int descriptor, const std::string& path) {
  struct stat old;
  if (stat(path.c_str(), &old) != 0) return;
  const bool has_group =
      fchown(descriptor, old.st_uid, old.st_gid) == 0 || fchown(descriptor, -1, old.st_gid) == 0;
  // With an access list, the group's bits are only a mask over that.
  std::vector<char> list(XATTR_SIZE_MAX);
  const ssize_t list_bytes = getxattr(path.c_str(), kAccessList, list.data(), list.size());
  fremovexattr(descriptor, kAccessList);
  fchmod(descriptor, old.st_mode & (has_group && list_bytes < 0 ? ACCESSPERMS : S_IRWXU | S_IRWXO));
  if (has_group && list_bytes >= 0) fsetxattr(descriptor, kAccessList, list.data(), list_bytes, 0);
}

}  // namespace

absl::StatusOr<AtomicFile> AtomicFile::Create(const std::string& path) {
  AtomicFile file(path);
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    file.descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (file.descriptor_ < 0) return file.Failure(errno);
    return file;
  }

  const fs::path destination = fs::weakly_canonical(path, error);
  if (error) return file.Failure(error.value());
  file.destination_ = destination;
  // Not mkstemp, whose files ignore the umask and are private.
  static std::atomic<int> serial = 0;
  const bool replaces = fs::exists(status);
  while (true) {
    std::string temporary =
        destination.parent_path() / absl::StrCat(".limber-", getpid(), "-", serial++, ".partial");
    file.descriptor_ =
        open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666);
    if (file.descriptor_ >= 0) {
      file.temporary_ = std::move(temporary);
      if (replaces) InheritAccess(file.descriptor_, file.destination_);
      return file;
    }
    if (errno != EEXIST) return file.Failure(errno);
  }
}

AtomicFile::AtomicFile(AtomicFile&& other) noexcept
    : path_(std::move(other.path_)),
      destination_(std::move(other.destination_)),
      temporary_(std::exchange(other.temporary_, {})),
      descriptor_(std::exchange(other.descriptor_, -1)) {}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

absl::Status AtomicFile::Append(absl::Span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno != EINTR) {
      return Failure(errno);
    }
  }
  return absl::OkStatus();
}

absl::Status AtomicFile::Append(std::string_view text) {
  return Append({reinterpret_cast<const std::byte*>(text.data()), text.size()});
}

absl::Status AtomicFile::Close() {
  if (descriptor_ >= 0 && close(std::exchange(descriptor_, -1)) != 0) return Failure(errno);
  return absl::OkStatus();
}

absl::Status AtomicFile::Commit() {
  LIMBER_RETURN_IF_ERROR(Close());
  if (temporary_.empty()) return absl::OkStatus();
  if (std::rename(temporary_.c_str(), destination_.c_str()) != 0) return Failure(errno);
  temporary_.clear();
  return absl::OkStatus();
}

absl::Status AtomicFile::Failure(int error_number) const {
  return absl::ErrnoToStatus(error_number, absl::StrCat("cannot write '", path_, "'"));
}

absl::Status WriteFileAtomically(const std::string& path, std::string_view contents) {
  LIMBER_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  LIMBER_RETURN_IF_ERROR(file.Append(contents));
  return file.Commit();
}

}  // namespace limber
