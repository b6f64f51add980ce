#include "base/descriptor.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

namespace limber {

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Descriptor Descriptor::Open(const std::string& path, int flags) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | flags));
}

absl::StatusOr<Descriptor> Descriptor::InMemory(std::string_view contents) {
  Descriptor file(memfd_create("limber", MFD_CLOEXEC));
  bool has_failed = !file;
  while (!has_failed && !contents.empty()) {
    const ssize_t written = write(file.number_, contents.data(), contents.size());
    has_failed = written < 0 && errno != EINTR;
    if (written > 0) contents.remove_prefix(written);
  }
  if (has_failed) return absl::ErrnoToStatus(errno, "cannot make a file in memory");
  return file;
}

std::string Descriptor::Contents() const {
  std::string contents;
  char buffer[4096];
  while (true) {
    const ssize_t count = pread(number_, buffer, sizeof buffer, std::ssize(contents));
    if (count <= 0) return contents;
    contents.append(buffer, count);
  }
}

}  // namespace limber
