#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <memory>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/abi.h"
#include "vm/program_file.h"
#include "vm/slot.h"
#include "vm/system_limits.h"
#include "vm/system_memory.h"
#include "vm/thread_pool.h"

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace limber::vm {
namespace {

// More threads than this only queue for the memory's bandwidth.
constexpr int kMostReadingThreads = 16;

absl::Status Damaged(const auto&... detail) {
  return absl::DataLossError(absl::StrCat("the file is damaged: ", detail...));
}

uint64_t ChunkCount(uint64_t body_bytes) { return RoundUp(body_bytes, kChunkBytes) / kChunkBytes; }

// Returns 0 or an errno.
int ReadAt(int file, void* destination, uint64_t bytes, uint64_t offset) {
  for (uint64_t done = 0; done < bytes;) {
    const ssize_t count = pread(file, static_cast<std::byte*>(destination) + done, bytes - done,
                                static_cast<off_t>(offset + done));
    if (count == 0) return ENODATA;
    if (count < 0 && errno != EINTR) return errno;
    done += std::max<ssize_t>(count, 0);
  }
  return 0;
}

absl::Status ReadStatus(int error) { return absl::ErrnoToStatus(error, "cannot read the file"); }

absl::StatusOr<FileHeader> ReadHeader(int file) {
  struct stat status;
  if (fstat(file, &status) != 0) return ReadStatus(errno);
  if (!S_ISREG(status.st_mode)) return absl::InvalidArgumentError("not a regular file");
  const uint64_t size = status.st_size;
  FileHeader header{};
  LIMBER_RETURN_IF_ERROR(ReadStatus(ReadAt(file, &header, std::min(size, sizeof header), 0)));

  if (std::memcmp(header.magic.data(), kFileMagic.data(), std::min(size, kFileMagic.size())) != 0) {
    return absl::InvalidArgumentError("not a .vmb file; vmc compiles a model to one");
  }
  if (size < sizeof header) {
    return absl::DataLossError(absl::StrCat("the file is truncated: it has only ", size, " bytes"));
  }
  if (header.version > kFormatVersion) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the file has format version ", header.version, ", newer than the version ", kFormatVersion,
        " that this Limber reads; upgrade Limber, or compile the model again"));
  }
  if (header.body_bytes < sizeof header || header.body_bytes > uint64_t{1} << 62) {
    return Damaged("its header gives an impossible size");
  }
  const uint64_t expected = header.body_bytes + ChunkCount(header.body_bytes) * sizeof(uint64_t);
  if (size != expected) {
    return absl::DataLossError(absl::StrCat("the file is ", size < expected ? "truncated or " : "",
                                            "damaged: expected ", expected, " bytes, got ", size));
  }
  return header;
}

// Reads and checks every chunk, and leaves the body at `copy` unless that is null.
absl::Status ReadBody(int file, uint64_t body_bytes, std::byte* copy) {
  struct Job {
    int file;
    uint64_t body_bytes;
    std::byte* copy;
    std::vector<uint64_t> checksums;
    mutable std::atomic<int> read_error = 0;
    mutable std::atomic<int64_t> damaged_chunk = -1;
  } job{file, body_bytes, copy, std::vector<uint64_t>(ChunkCount(body_bytes))};
  LIMBER_RETURN_IF_ERROR(ReadStatus(
      ReadAt(file, job.checksums.data(), job.checksums.size() * sizeof(uint64_t), body_bytes)));

  static_assert(kChunkBytes <= abi::kScratchBytes);
  auto check_chunk = [](const void* closure, int64_t chunk, void* scratch) {
    const Job& job = *static_cast<const Job*>(closure);
    const uint64_t offset = chunk * kChunkBytes;
    const absl::Span<std::byte> bytes(
        job.copy != nullptr ? job.copy + offset : static_cast<std::byte*>(scratch),
        std::min(kChunkBytes, job.body_bytes - offset));
    if (const int error = ReadAt(job.file, bytes.data(), bytes.size(), offset); error != 0) {
      job.read_error = error;
    } else if (ChunkChecksum(chunk, bytes) != job.checksums[chunk]) {
      job.damaged_chunk = chunk;
    }
  };
  // A thread is worth starting for a few megabytes.
  const int64_t useful_threads =
      std::min<int64_t>(std::ssize(job.checksums) / 16 + 1, kMostReadingThreads);
  ThreadTeam team(std::min(AvailableCores(), static_cast<int>(useful_threads)));
  if (!team.ReserveScratch()) return ReadStatus(ENOMEM);
  team.ParallelFor(std::ssize(job.checksums), check_chunk, &job);

  LIMBER_RETURN_IF_ERROR(ReadStatus(job.read_error));
  if (job.damaged_chunk < 0) return absl::OkStatus();
  const uint64_t offset = job.damaged_chunk * kChunkBytes;
  return Damaged("bytes ", offset, " to ", std::min(offset + kChunkBytes, body_bytes) - 1,
                 " do not match their checksum");
}

absl::StatusOr<std::shared_ptr<const std::byte>> CopyBody(int file, uint64_t bytes) {
  SystemMemory pages = MapPages(bytes, PROT_READ | PROT_WRITE);
  if (!pages) return ReadStatus(ENOMEM);
  AdviseHugePages(pages, bytes);
  LIMBER_RETURN_IF_ERROR(ReadBody(file, bytes, pages.get()));
  if (mprotect(pages.get(), bytes, PROT_READ) != 0) return ReadStatus(errno);
  return std::shared_ptr<const std::byte>(std::move(pages));
}

// The check does not go through the mapping, so that weights which no run uses never become
// resident. The address is that of a huge page, so that the page cache's large folios map whole.
absl::StatusOr<std::shared_ptr<const std::byte>> MapBody(int file, uint64_t bytes) {
  LIMBER_RETURN_IF_ERROR(ReadBody(file, bytes, nullptr));
  SystemMemory pages = MapPages(bytes, PROT_NONE);
  if (!pages ||
      mmap(pages.get(), bytes, PROT_READ, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED) {
    return absl::ErrnoToStatus(pages ? errno : ENOMEM, "cannot map the file");
  }
  AdviseHugePages(pages, bytes);
  return std::shared_ptr<const std::byte>(std::move(pages));
}

// The verifier of flatbuffers checks only where a vector's length lies.
bool WideVectorsAreAligned(const format::Program& program) {
  auto all_aligned = [](const auto* tables, auto field) {
    return tables == nullptr || std::all_of(tables->begin(), tables->end(), [&](const auto* table) {
             const auto* vector = (table->*field)();
             return vector == nullptr || vector->size() == 0 ||
                    reinterpret_cast<uintptr_t>(vector->Data()) % sizeof(int64_t) == 0;
           });
  };
  return all_aligned(program.shape_functions(), &format::ShapeFunction::constants) &&
         all_aligned(program.constants(), &format::Constant::shape) &&
         all_aligned(program.images(), &format::CodeImage::entries);
}

absl::StatusOr<ProgramImage> Parse(const FileHeader& header,
                                   const std::shared_ptr<const std::byte>& body) {
  auto is_inside = [&](FileExtent extent) {
    return extent.offset % abi::kAlignment == 0 && extent.offset <= header.body_bytes &&
           extent.bytes <= header.body_bytes - extent.offset;
  };
  if (!is_inside({0, sizeof header + header.segment_count * sizeof(FileExtent)}) ||
      !is_inside(header.contents) || header.contents.bytes >= FLATBUFFERS_MAX_BUFFER_SIZE) {
    return Damaged("its tables lie outside it");
  }
  ProgramImage image;
  const auto* extents = reinterpret_cast<const FileExtent*>(body.get() + sizeof header);
  for (const FileExtent& extent : absl::MakeSpan(extents, header.segment_count)) {
    if (!is_inside(extent)) return Damaged("a segment lies outside it");
    image.segments.push_back({{body.get() + extent.offset, extent.bytes}, body});
  }

  const auto* contents = reinterpret_cast<const uint8_t*>(body.get() + header.contents.offset);
  flatbuffers::Verifier::Options options;
  options.max_tables = static_cast<flatbuffers::uoffset_t>(header.contents.bytes);
  flatbuffers::Verifier verifier(contents, header.contents.bytes, options);
  if (!format::VerifyProgramBuffer(verifier) ||
      !WideVectorsAreAligned(*format::GetProgram(contents)))
    return Damaged("its table of contents is malformed");
  format::GetProgram(contents)->UnPackTo(&image.contents);
  return image;
}

absl::StatusOr<ProgramImage> Read(const std::string& path, const LoadOptions& options) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return absl::ErrnoToStatus(errno, "cannot open the file");
  const absl::Cleanup closer = [&] { close(file); };
  LIMBER_ASSIGN_OR_RETURN(const FileHeader header, ReadHeader(file));
  LIMBER_ASSIGN_OR_RETURN(const auto body,
                          (options.map_file ? MapBody : CopyBody)(file, header.body_bytes));
  return Parse(header, body);
}

}  // namespace

uint64_t ChunkChecksum(uint64_t chunk, absl::Span<const std::byte> bytes) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), chunk);
}

bool StartsLikeProgram(const std::string& path) {
  std::array<char, kFileMagic.size()> start{};
  std::ifstream(path).read(start.data(), start.size());
  return start == kFileMagic;
}

absl::StatusOr<ProgramImage> ReadProgramFile(const std::string& path, const LoadOptions& options) {
  absl::StatusOr<ProgramImage> image = Read(path, options);
  LIMBER_RETURN_IF_ERROR(About(absl::StrCat("'", path, "'"), image.status()));
  return image;
}

}  // namespace limber::vm
