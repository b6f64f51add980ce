#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace limber::cache {

// 128 bits that stand for a list of texts. Whoever knows the secret can make two lists collide.
class Digest {
 public:
  // Borrows `secret`, which has kSecretBytes random bytes.
  explicit Digest(std::string_view secret);
  static constexpr size_t kSecretBytes = XXH3_SECRET_DEFAULT_SIZE;

  void Add(std::string_view text);
  // What is not a regular file that can be read counts as empty.
  void AddFile(const std::string& path);

  std::string Hex() const;

 private:
  void EndText(uint64_t bytes);

  XXH3_state_t state_;
};

// How a program notes a data file that it was made from: a digest of what the file held, a space,
// and its location in the model's folder.
std::string NoteDataFile(const std::filesystem::path& folder, std::string_view location);
inline std::string_view LocationIn(std::string_view note) {
  return note.substr(note.find(' ') + 1);
}

}  // namespace limber::cache
