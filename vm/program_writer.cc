#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/atomic_file.h"
#include "base/status_macros.h"
#include "kernels/abi.h"
#include "vm/executable.h"
#include "vm/program_file.h"
#include "vm/program_image.h"
#include "vm/system_memory.h"

namespace limber::vm {
namespace {

// Whole, aligned huge pages in one write let the page cache hold them as huge pages.
constexpr size_t kWriteBytes = 4 * kHugePageBytes;
static_assert(kWriteBytes % kChunkBytes == 0);
// A lookup table goes in small writes, so that reading a row does not make a huge page resident.
constexpr size_t kTableWriteBytes = size_t{64} << 10;

template <typename Element>
absl::Span<const std::byte> BytesOf(const Element* elements, size_t count) {
  return {reinterpret_cast<const std::byte*>(elements), count * sizeof(Element)};
}

using Sink = absl::FunctionRef<absl::Status(absl::Span<const std::byte>)>;

// Writes a body from front to back, and then its checksums.
class BodyWriter {
 public:
  explicit BodyWriter(Sink sink) : sink_(sink) { pending_.reserve(kWriteBytes); }

  // Fills the gap before `offset` with zeros.
  absl::Status WriteAt(uint64_t offset, absl::Span<const std::byte> bytes,
                       size_t write_bytes = kWriteBytes) {
    LIMBER_RETURN_IF_ERROR(
        Append(std::vector<std::byte>(offset - flushed_ - pending_.size()), kWriteBytes));
    return Append(bytes, write_bytes);
  }

  absl::Status Finish() {
    LIMBER_RETURN_IF_ERROR(Flush(kWriteBytes));
    return sink_(BytesOf(checksums_.data(), checksums_.size()));
  }

 private:
  absl::Status Append(absl::Span<const std::byte> bytes, size_t write_bytes) {
    while (!bytes.empty()) {
      const auto piece = bytes.subspan(0, kWriteBytes - pending_.size());
      pending_.insert(pending_.end(), piece.begin(), piece.end());
      bytes.remove_prefix(piece.size());
      if (pending_.size() == kWriteBytes) LIMBER_RETURN_IF_ERROR(Flush(write_bytes));
    }
    return absl::OkStatus();
  }

  absl::Status Flush(size_t write_bytes) {
    for (size_t offset = 0; offset < pending_.size(); offset += kChunkBytes) {
      checksums_.push_back(ChunkChecksum(
          checksums_.size(), absl::MakeConstSpan(pending_).subspan(offset, kChunkBytes)));
    }
    for (size_t offset = 0; offset < pending_.size(); offset += write_bytes) {
      LIMBER_RETURN_IF_ERROR(sink_(absl::MakeConstSpan(pending_).subspan(offset, write_bytes)));
    }
    flushed_ += pending_.size();
    pending_.clear();
    return absl::OkStatus();
  }

  Sink sink_;
  uint64_t flushed_ = 0;
  std::vector<std::byte> pending_;
  std::vector<uint64_t> checksums_;
};

absl::Status WriteImage(const ProgramImage& image, Sink sink) {
  flatbuffers::FlatBufferBuilder contents;
  contents.Finish(format::Program::Pack(contents, &image.contents));

  uint64_t end = sizeof(FileHeader) + image.segments.size() * sizeof(FileExtent);
  auto place = [&](uint64_t bytes, uint64_t alignment) {
    const FileExtent extent = {RoundUp(end, alignment), bytes};
    end = extent.offset + bytes;
    return extent;
  };
  const FileExtent contents_extent = place(contents.GetSize(), abi::kAlignment);
  // The large data starts on a huge page. Padding each segment to one would only waste memory.
  std::vector<FileExtent> extents;
  bool in_large_data = false;
  for (const Segment& segment : image.segments) {
    const bool starts_large_data = !in_large_data && segment.bytes.size() >= kHugePageBytes;
    in_large_data |= starts_large_data;
    extents.push_back(
        place(segment.bytes.size(), starts_large_data ? kHugePageBytes : abi::kAlignment));
  }
  const FileHeader header = {.magic = kFileMagic,
                             .version = kFormatVersion,
                             .segment_count = static_cast<uint32_t>(extents.size()),
                             .body_bytes = end,
                             .contents = contents_extent};

  BodyWriter writer(sink);
  LIMBER_RETURN_IF_ERROR(writer.WriteAt(0, BytesOf(&header, 1)));
  LIMBER_RETURN_IF_ERROR(writer.WriteAt(sizeof header, BytesOf(extents.data(), extents.size())));
  LIMBER_RETURN_IF_ERROR(writer.WriteAt(contents_extent.offset,
                                        BytesOf(contents.GetBufferPointer(), contents.GetSize())));
  for (size_t index = 0; index < extents.size(); ++index) {
    const Segment& segment = image.segments[index];
    LIMBER_RETURN_IF_ERROR(
        writer.WriteAt(extents[index].offset, segment.bytes,
                       segment.is_lookup_table ? kTableWriteBytes : kWriteBytes));
  }
  return writer.Finish();
}

}  // namespace

absl::Status WriteProgramFile(const ProgramImage& image, const std::string& path) {
  LIMBER_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  LIMBER_RETURN_IF_ERROR(
      WriteImage(image, [&](absl::Span<const std::byte> bytes) { return file.Append(bytes); }));
  return file.Commit();
}

std::string SerializeProgram(const Program& program) {
  std::string file;
  auto append = [&](absl::Span<const std::byte> bytes) {
    file.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return absl::OkStatus();
  };
  WriteImage(program.executable().image, append).IgnoreError();
  return file;
}

}  // namespace limber::vm
