#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/types/span.h"

namespace limber {

// Lays code out as one flat image that runs at any aligned address and imports nothing.
class ImageLinker {
 public:
  // Code that is flat already, and is entered at its first byte.
  void AddFlat(std::string_view symbol, absl::Span<const std::byte> code);

  // An ELF object from LLVM. What it refers to must have been added before.
  absl::Status AddObject(std::string_view object);

  uint64_t OffsetOf(std::string_view symbol) const { return symbols_.at(symbol); }
  std::vector<std::byte> TakeImage() { return std::move(image_); }

 private:
  uint64_t Append(const void* bytes, size_t size);

  std::vector<std::byte> image_;
  absl::flat_hash_map<std::string, uint64_t> symbols_;
};

}  // namespace limber
