#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "vm/program_image.h"

// The layout of a `.vmb` file, little-endian: a FileHeader, a FileExtent for each segment, the
// flatbuffer and the segments, which together are the body; then a checksum for each chunk of it.
namespace limber::vm {

// Like PNG's, it shows when a transfer has dropped the high bit or changed the ends of lines.
inline constexpr std::array<char, 8> kFileMagic = {'\x89', 'V', 'M', 'B', '\r', '\n', '\x1a', '\n'};
inline constexpr uint32_t kFormatVersion = 2;
inline constexpr uint64_t kChunkBytes = uint64_t{256} << 10;

struct FileExtent {
  uint64_t offset;
  uint64_t bytes;
};

// The magic and the version keep their places in every format.
struct FileHeader {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t segment_count;
  uint64_t body_bytes;
  FileExtent contents;
};

uint64_t ChunkChecksum(uint64_t chunk, absl::Span<const std::byte> bytes);

bool StartsLikeProgram(const std::string& path);

// What a file of the program would hold.
std::string SerializeProgram(const Program& program);

// Checks every byte. It does not verify the program.
absl::StatusOr<ProgramImage> ReadProgramFile(const std::string& path,
                                             const LoadOptions& options = {});

}  // namespace limber::vm
