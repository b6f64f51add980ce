#include "formats/pb_mark.h"

#include <cstdint>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_cat.h"

namespace limber::formats {
namespace {

// Protobuf's highest field number, the length of the rest, and its first part.
constexpr std::string_view kStart = "\xfa\xff\xff\xff\x0f\x0elimber";
constexpr size_t kMarkBytes = kStart.size() + 8;

}  // namespace

std::string MarkFor(std::string_view message) {
  const auto checksum = static_cast<uint32_t>(absl::ComputeCrc32c(message));
  return absl::StrCat(kStart, absl::Hex(checksum, absl::kZeroPad8));
}

bool HasIntactMark(std::string_view file) {
  const std::string_view message = WithoutMark(file);
  return file.substr(message.size()) == MarkFor(message);
}

std::string_view WithoutMark(std::string_view file) {
  if (file.size() >= kMarkBytes && file.substr(file.size() - kMarkBytes).starts_with(kStart))
    file.remove_suffix(kMarkBytes);
  return file;
}

}  // namespace limber::formats
