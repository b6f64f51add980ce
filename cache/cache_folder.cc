#include "cache/cache_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/byte_count.h"
#include "base/status_macros.h"
#include "cache/digest.h"
#include "vm/session.h"

namespace limber::cache {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kDefaultLimit = int64_t{10} << 30;
constexpr char kSecretName[] = "secret";
constexpr char kLockName[] = "lock";
// A partial file that has not grown for this long has lost its writer.
constexpr std::chrono::minutes kLongestPause{10};

std::string Variable(const char* name, std::string_view otherwise = "") {
  const char* const value = std::getenv(name);
  return std::string(value == nullptr || *value == '\0' ? otherwise : value);
}

// Empty if the user has no home.
fs::path HomeCache() {
  if (const fs::path own = Variable("LIMBER_CACHE"); !own.empty()) return own / "programs";
  fs::path caches = Variable("XDG_CACHE_HOME");
  if (caches.is_relative()) caches = fs::path(Variable("HOME")) / ".cache";
  return caches.is_relative() ? fs::path() : caches / "limber/programs";
}

}  // namespace

absl::StatusOr<std::vector<CacheFolder>> CacheFolder::OfUser() {
  const std::string setting = Variable("LIMBER_CACHE_LIMIT", absl::StrCat(kDefaultLimit));
  const std::optional<int64_t> limit = ParseByteCount(setting);
  if (!limit) {
    return absl::InvalidArgumentError(absl::StrCat(
        "LIMBER_CACHE_LIMIT: expected a number of bytes, such as 2G, got '", setting, "'"));
  }
  std::vector<CacheFolder> folders;
  if (*limit == 0) return folders;
  const fs::path temporary =
      fs::path(Variable("TMPDIR", "/tmp")) / absl::StrCat("limber-", geteuid());
  for (const fs::path& path : {HomeCache(), temporary}) {
    std::optional<CacheFolder> folder = At(path, *limit);
    if (folder && folders.emplace_back(*std::move(folder)).is_writable_) break;
  }
  return folders;
}

std::optional<CacheFolder> CacheFolder::At(const fs::path& path, int64_t limit) {
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  mkdir(path.c_str(), S_IRWXU);
  const Descriptor opened = Descriptor::Open(path, O_DIRECTORY | O_NOFOLLOW);
  struct stat status;
  if (fstat(opened.number(), &status) != 0 || status.st_uid != geteuid()) return std::nullopt;
  const bool is_private = (status.st_mode & (S_IRWXG | S_IRWXO)) == 0 ||
                          fchmod(opened.number(), status.st_mode & S_IRWXU) == 0;
  CacheFolder folder(path, limit);
  folder.is_writable_ = is_private && faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0;
  return folder.FindSecret() ? std::optional(std::move(folder)) : std::nullopt;
}

bool CacheFolder::FindSecret() {
  auto read = [&] {
    secret_ = Open(kSecretName).Contents();
    return secret_.size() == Digest::kSecretBytes;
  };
  if (read()) return true;
  const auto turn = AwaitTurn(kSecretName, [] { return absl::OkStatus(); });
  if (read()) return true;
  secret_.resize(Digest::kSecretBytes);
  return is_writable_ && getentropy(secret_.data(), secret_.size()) == 0 &&
         Store(kSecretName, secret_);
}

Descriptor CacheFolder::Open(const std::string& name) const {
  Descriptor file = Descriptor::Open(path_ / name, O_NOFOLLOW);
  struct stat status;
  if (fstat(file.number(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return Descriptor();
  }
  futimens(file.number(), nullptr);
  return file;
}

bool CacheFolder::Store(const std::string& name, int64_t bytes,
                        absl::FunctionRef<absl::Status(const std::string&)> write) const {
  if (bytes > limit_) return false;
  const fs::path path = path_ / name;
  // Whatever is there must pass on neither its owner nor, as a link, the writing.
  if (!Open(name)) unlink(path.c_str());
  TrimTo(limit_ - bytes);
  return write(path).ok() && chmod(path.c_str(), S_IRUSR | S_IWUSR) == 0;
}

bool CacheFolder::Store(const std::string& name, std::string_view contents) const {
  return Store(name, std::ssize(contents),
               [&](const std::string& path) { return WriteFileAtomically(path, contents); });
}

void CacheFolder::TrimTo(int64_t bytes) const {
  struct File {
    fs::file_time_type last_use;
    int64_t bytes;
    fs::path path;
  };
  std::vector<File> files;
  std::error_code error, ignored;
  for (fs::directory_iterator entry(path_, error); !error && entry != end(entry);
       entry.increment(error)) {
    const fs::path extension = entry->path().extension();
    if (extension != ".vmb" && extension != ".list" && extension != ".partial") continue;
    files.push_back({entry->last_write_time(ignored),
                     std::max<int64_t>(static_cast<int64_t>(entry->file_size(ignored)), 0),
                     entry->path()});
  }
  std::ranges::sort(files, std::greater(), &File::last_use);
  const fs::file_time_type abandoned = fs::file_time_type::clock::now() - kLongestPause;
  for (const File& file : files) {
    const bool is_abandoned = file.path.extension() == ".partial" && file.last_use < abandoned;
    if (!is_abandoned) bytes -= file.bytes;
    if (is_abandoned || bytes < 0) fs::remove(file.path, ignored);
  }
}

// Each key has a byte of one file. Such a lock ends with its process, and no fork inherits it.
absl::StatusOr<Descriptor> CacheFolder::AwaitTurn(std::string_view key, const Poll& poll) const {
  Descriptor file(open((path_ / kLockName).c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW,
                       S_IRUSR | S_IWUSR));
  struct flock byte = {.l_type = F_WRLCK,
                       .l_whence = SEEK_SET,
                       .l_start = XXH32(key.data(), key.size(), 0) >> 1,
                       .l_len = 1};
  while (fcntl(file.number(), F_SETLK, &byte) != 0 && (errno == EAGAIN || errno == EACCES)) {
    std::this_thread::sleep_for(kPollInterval);
    LIMBER_RETURN_IF_ERROR(poll());
  }
  return file;
}

}  // namespace limber::cache
