#include "formats/zip.h"

#include <zip.h>

#include <algorithm>
#include <tuple>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"

namespace limber::formats {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

// ZIP's earliest date, 1980-01-01, in its own encoding.
constexpr zip_uint16_t kFixedDate = (1 << 5) | 1;

constexpr std::string_view kComment = "written by Limber";

absl::StatusOr<Archive> OpenArchive(const std::string& path, int flags, std::string_view verb) {
  int code = 0;
  if (zip_t* archive = zip_open(path.c_str(), flags, &code)) return Archive(archive, zip_discard);
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const absl::Cleanup release = [&error] { zip_error_fini(&error); };
  return absl::InvalidArgumentError(
      absl::StrFormat("cannot %s '%s': %s", verb, path, zip_error_strerror(&error)));
}

bool Add(zip_t* archive, const ZipEntry& entry) {
  std::vector<zip_buffer_fragment_t> fragments;
  for (std::string_view piece : entry.pieces) {
    auto* data = reinterpret_cast<zip_uint8_t*>(const_cast<char*>(piece.data()));
    if (!piece.empty()) fragments.push_back({data, piece.size()});
  }
  zip_source_t* source = zip_source_buffer_fragment(archive, fragments.data(), fragments.size(), 0);
  if (source == nullptr) return false;
  const zip_int64_t index = zip_file_add(archive, entry.name.c_str(), source, ZIP_FL_ENC_GUESS);
  if (index < 0) {
    zip_source_free(source);
    return false;
  }
  return zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_dostime(archive, index, 0, kFixedDate, 0) == 0;
}

}  // namespace

absl::StatusOr<ZipReader> ZipReader::Open(const std::string& path) {
  ZipReader reader;
  LIMBER_ASSIGN_OR_RETURN(reader.archive_, OpenArchive(path, ZIP_RDONLY, "read"));
  zip_t* archive = reader.archive_.get();
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive, 0); ++index) {
    const char* name = zip_get_name(archive, index, ZIP_FL_ENC_RAW);
    reader.names_.emplace_back(name != nullptr ? name : "");
  }
  return reader;
}

absl::StatusOr<std::shared_ptr<const std::string>> ZipReader::Read(size_t index) {
  zip_file_t* file = zip_fopen_index(archive_.get(), index, 0);
  if (file == nullptr) return absl::DataLossError(zip_strerror(archive_.get()));
  const absl::Cleanup close_file = [file] { zip_fclose(file); };

  zip_stat_t stated;
  if (zip_stat_index(archive_.get(), index, 0, &stated) != 0) {
    return absl::DataLossError(zip_strerror(archive_.get()));
  }

  // The stated size may be damaged, so memory follows what really comes, up to that size. The
  // spare byte lets the last read reach the end, where libzip checks the CRC.
  constexpr size_t kFirstBlock = 1 << 12;
  auto contents = std::make_shared<std::string>();
  size_t filled = 0;
  while (true) {
    if (filled > stated.size) return absl::DataLossError("the entry is longer than it states");
    contents->resize(std::min<size_t>(std::max(kFirstBlock, 2 * filled), stated.size) + 1);
    const zip_int64_t count = zip_fread(file, contents->data() + filled, contents->size() - filled);
    if (count < 0) return absl::DataLossError(zip_file_strerror(file));
    if (count == 0) break;
    filled += count;
  }
  contents->resize(filled);
  return contents;
}

absl::Status WriteZip(const std::string& path, absl::Span<const ZipEntry> entries) {
  // libzip writes a temporary file and renames it.
  LIMBER_ASSIGN_OR_RETURN(Archive archive, OpenArchive(path, ZIP_CREATE | ZIP_TRUNCATE, "write"));
  const auto failure = [&](std::string_view reason) {
    return absl::InvalidArgumentError(absl::StrCat("cannot write '", path, "': ", reason));
  };
  zip_set_archive_flag(archive.get(), ZIP_AFL_CREATE_OR_KEEP_FILE_FOR_EMPTY_ARCHIVE, 1);
  zip_set_archive_comment(archive.get(), kComment.data(), kComment.size());
  for (const ZipEntry& entry : entries) {
    if (entry.name.find('\0') != std::string::npos) return failure("a name holds a NUL byte");
    if (!Add(archive.get(), entry)) return failure(zip_strerror(archive.get()));
  }
  if (zip_close(archive.get()) != 0) return failure(zip_strerror(archive.get()));
  std::ignore = archive.release();  // zip_close has freed it.
  return absl::OkStatus();
}

bool IsWrittenByLimber(const std::string& path) {
  const absl::StatusOr<Archive> archive = OpenArchive(path, ZIP_RDONLY, "read");
  const char* comment =
      archive.ok() ? zip_get_archive_comment(archive->get(), nullptr, ZIP_FL_ENC_RAW) : nullptr;
  return comment != nullptr && comment == kComment;
}

}  // namespace limber::formats
