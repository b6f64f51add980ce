#include "formats/data_set.h"

#include <algorithm>
#include <map>
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/atomic_file.h"
#include "base/mapped_file.h"
#include "base/status_macros.h"
#include "formats/pb_mark.h"

namespace limber::formats {
namespace {

namespace fs = std::filesystem;

bool IsMarked(const fs::path& path) {
  const auto file = MappedFile::Open(path);
  return file.ok() && HasIntactMark((*file)->text());
}

absl::Status FolderError(std::string_view verb, const fs::path& path, std::error_code error) {
  return absl::ErrnoToStatus(error.value(),
                             absl::StrCat("cannot ", verb, " '", path.native(), "'"));
}

absl::StatusOr<std::vector<fs::path>> List(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != end(entry);
       entry.increment(error)) {
    paths.push_back(entry->path());
  }
  if (error) return FolderError("read", folder, error);
  return paths;
}

std::string FileName(std::string_view role, size_t position) {
  return absl::StrCat(role, "_", position, ".pb");
}

// The files of one role in a data set, by position. Their names may be in any letter case.
absl::StatusOr<std::map<size_t, fs::path>> NumberedFiles(const fs::path& folder,
                                                         std::string_view role) {
  LIMBER_ASSIGN_OR_RETURN(const std::vector<fs::path> paths, List(folder));
  std::map<size_t, fs::path> files;
  for (const fs::path& path : paths) {
    const std::string stem = path.stem();
    size_t position = 0;
    if (!absl::SimpleAtoi(stem.substr(stem.rfind('_') + 1), &position) ||
        !absl::EqualsIgnoreCase(path.filename().native(), FileName(role, position))) {
      continue;
    }
    if (const auto [twin, is_new] = files.try_emplace(position, path); !is_new) {
      return absl::InvalidArgumentError(absl::StrFormat("both '%s' and '%s' stand for %s %d",
                                                        twin->second.native(), path.native(), role,
                                                        position));
    }
  }
  return files;
}

bool IsDataSet(const fs::path& folder) {
  auto is_telling = [](const fs::path& path) {
    auto is_named = [&](std::string_view name) {
      return absl::EqualsIgnoreCase(path.filename().native(), name);
    };
    return is_named("input_0.pb") || is_named("output_0.pb") || path.filename() == "error.txt";
  };
  return std::ranges::any_of(List(folder).value_or(std::vector<fs::path>()), is_telling);
}

}  // namespace

absl::StatusOr<FoundValues> ReadDataSet(const fs::path& folder, const Ports& ports) {
  LIMBER_ASSIGN_OR_RETURN(const auto files, NumberedFiles(folder, ports.role));
  FoundValues values(ports.list.size());
  for (const auto& [position, path] : files) {
    if (position >= values.size()) {
      return absl::InvalidArgumentError(absl::StrFormat("found '%s', but the model has %d %s%s",
                                                        path.native(), values.size(), ports.role,
                                                        values.size() == 1 ? "" : "s"));
    }
    LIMBER_ASSIGN_OR_RETURN(values[position], ReadValueFile(path, ports, position));
  }
  return values;
}

absl::Status WriteDataSet(const fs::path& folder, const Ports& ports,
                          absl::Span<const OwnedValue> values, Replacing replacing) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) return FolderError("create", folder, error);
  LIMBER_ASSIGN_OR_RETURN(const auto earlier, NumberedFiles(folder, ports.role));

  std::vector<AtomicFile> files;
  for (size_t position = 0; position < values.size(); ++position) {
    const bool exists = earlier.contains(position);
    const fs::path path = exists ? earlier.at(position) : folder / FileName(ports.role, position);
    if (exists && replacing == Replacing::kMarkedFiles && !IsMarked(path)) {
      return absl::AlreadyExistsError(
          absl::StrFormat("'%s' was not written by vmrun; name another folder, or pass --overwrite",
                          path.native()));
    }
    LIMBER_ASSIGN_OR_RETURN(const std::string contents,
                            EncodePbValue(path, ports, position, values[position]));
    LIMBER_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
    LIMBER_RETURN_IF_ERROR(file.Append(contents));
    LIMBER_RETURN_IF_ERROR(file.Append(MarkFor(contents)));
    LIMBER_RETURN_IF_ERROR(file.Close());
    files.push_back(std::move(file));
  }

  for (const auto& [position, path] : earlier) {
    if (position >= values.size() && IsMarked(path)) fs::remove(path, error);
    if (error) return FolderError("remove", path, error);
  }
  for (AtomicFile& file : files) LIMBER_RETURN_IF_ERROR(file.Commit());
  return absl::OkStatus();
}

absl::StatusOr<std::vector<fs::path>> FindDataSets(const fs::path& folder) {
  if (IsDataSet(folder)) return std::vector{folder};
  LIMBER_ASSIGN_OR_RETURN(std::vector<fs::path> sets, List(folder));
  std::erase_if(sets, [](const fs::path& path) { return !IsDataSet(path); });
  std::ranges::sort(sets, {}, [](const fs::path& path) {
    return std::pair(path.native().size(), std::string_view(path.native()));
  });
  return sets.empty() ? std::vector{folder} : sets;
}

}  // namespace limber::formats
