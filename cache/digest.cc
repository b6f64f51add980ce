#include "cache/digest.h"

#include <unistd.h>

#include <memory>

#include "absl/strings/str_format.h"
#include "base/descriptor.h"

namespace limber::cache {

Digest::Digest(std::string_view secret) {
  XXH3_INITSTATE(&state_);
  XXH3_128bits_reset_withSecret(&state_, secret.data(), secret.size());
}

void Digest::Add(std::string_view text) {
  XXH3_128bits_update(&state_, text.data(), text.size());
  EndText(text.size());
}

// It is read, since a mapped file that someone cuts short would kill the process.
void Digest::AddFile(const std::string& path) {
  constexpr size_t kBufferBytes = 128 << 10;
  std::error_code ignored;
  const Descriptor file =
      std::filesystem::is_regular_file(path, ignored) ? Descriptor::Open(path) : Descriptor();
  const auto buffer = std::make_unique_for_overwrite<char[]>(kBufferBytes);
  uint64_t bytes = 0;
  for (ssize_t count = 0; (count = read(file.number(), buffer.get(), kBufferBytes)) > 0;
       bytes += count) {
    XXH3_128bits_update(&state_, buffer.get(), count);
  }
  EndText(bytes);
}

void Digest::EndText(uint64_t bytes) { XXH3_128bits_update(&state_, &bytes, sizeof bytes); }

std::string Digest::Hex() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(&state_);
  return absl::StrFormat("%016x%016x", hash.high64, hash.low64);
}

std::string NoteDataFile(const std::filesystem::path& folder, std::string_view location) {
  Digest digest({reinterpret_cast<const char*>(XXH3_kSecret), sizeof XXH3_kSecret});
  digest.AddFile(folder / location);
  return absl::StrFormat("%s %s", digest.Hex(), location);
}

}  // namespace limber::cache
