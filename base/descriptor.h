#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace limber {

// Owns an open file, or none.
class Descriptor {
 public:
  // Takes what open() or its like returned.
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  // Opens for reading, without waiting for the writer of a pipe.
  static Descriptor Open(const std::string& path, int flags = 0);
  // A file that is in no folder.
  static absl::StatusOr<Descriptor> InMemory(std::string_view contents = "");

  explicit operator bool() const { return number_ >= 0; }
  int number() const { return number_; }
  // Leads to this very file, in this process.
  std::string path() const { return "/proc/self/fd/" + std::to_string(number_); }

  // Empty if it cannot be read.
  std::string Contents() const;

 private:
  int number_;
};

}  // namespace limber
