#include "formats/value_files.h"

#include <algorithm>
#include <array>
#include <map>
#include <system_error>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "base/atomic_file.h"
#include "base/mapped_file.h"
#include "base/status_macros.h"
#include "formats/array_tensor.h"
#include "formats/npy.h"
#include "formats/value_proto.h"
#include "formats/zip.h"

namespace limber::formats {
namespace {

namespace fs = std::filesystem;

// Says which port and file an error is about.
template <typename Result>
absl::StatusOr<Result> About(const Ports& ports, size_t position, const fs::path& path,
                             absl::StatusOr<Result> result) {
  if (result.ok()) return result;
  return absl::Status(result.status().code(),
                      absl::StrFormat("%s '%s' in '%s': %s", ports.role, ports.list[position].name,
                                      path.native(), result.status().message()));
}

absl::StatusOr<OwnedValue> DecodeNpyValue(std::string_view file, std::shared_ptr<const void> owner,
                                          const Port& port) {
  LIMBER_ASSIGN_OR_RETURN(const Array array, DecodeNpy(file, std::move(owner), port.dtype));
  return AsTensor(array);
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

// The files of one role in a data set, by position.
absl::StatusOr<std::map<size_t, fs::path>> NumberedFiles(const fs::path& folder,
                                                         std::string_view role) {
  LIMBER_ASSIGN_OR_RETURN(const std::vector<fs::path> paths, List(folder));
  std::map<size_t, fs::path> files;
  for (const fs::path& path : paths) {
    const std::string stem = path.stem();
    size_t position = 0;
    if (absl::SimpleAtoi(stem.substr(stem.rfind('_') + 1), &position) &&
        path.filename() == FileName(role, position)) {
      files[position] = path;
    }
  }
  return files;
}

bool IsDataSet(const fs::path& folder) {
  std::error_code ignored;
  return std::ranges::any_of(std::array{"input_0.pb", "output_0.pb", "error.txt"},
                             [&](const char* name) { return fs::exists(folder / name, ignored); });
}

}  // namespace

absl::StatusOr<OwnedValue> ReadValueFile(const fs::path& path, const Ports& ports,
                                         size_t position) {
  const Port& port = ports.list[position];
  LIMBER_ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
  absl::StatusOr<OwnedValue> value = absl::InvalidArgumentError("expected a .npy or .pb file");
  if (path.extension() == ".npy") value = DecodeNpyValue(file->text(), file, port);
  if (path.extension() == ".pb") value = DecodeValueProto(file->text(), port);
  return About(ports, position, path, std::move(value));
}

absl::StatusOr<FoundValues> ReadNpzValues(const fs::path& path, const Ports& ports) {
  LIMBER_ASSIGN_OR_RETURN(ZipReader archive, ZipReader::Open(path));
  FoundValues values(ports.list.size());
  for (size_t entry = 0; entry < archive.names().size(); ++entry) {
    LIMBER_ASSIGN_OR_RETURN(const size_t position,
                            ports.Find(absl::StripSuffix(archive.names()[entry], ".npy")));
    LIMBER_ASSIGN_OR_RETURN(const auto file, About(ports, position, path, archive.Read(entry)));
    LIMBER_ASSIGN_OR_RETURN(
        values[position],
        About(ports, position, path, DecodeNpyValue(*file, file, ports.list[position])));
  }
  return values;
}

absl::Status WriteNpzValues(const fs::path& path, const Ports& ports,
                            absl::Span<const OwnedValue> values) {
  std::vector<NamedArray> arrays;
  for (size_t position = 0; position < values.size(); ++position) {
    const std::string& name = ports.list[position].name;
    if (std::holds_alternative<Sequence>(values[position])) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "%s '%s' is a sequence, which a .npz file cannot hold; use a folder", ports.role, name));
    }
    // A model may list one value twice.
    const Tensor* tensor = std::get_if<Tensor>(&values[position]);
    if (tensor != nullptr && *ports.Find(name) == position) {
      arrays.push_back({name, AsArray(*tensor)});
    }
  }
  return WriteNpz(path, arrays);
}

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
                          absl::Span<const OwnedValue> values) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) return FolderError("create", folder, error);

  std::vector<AtomicFile> files;
  for (size_t position = 0; position < values.size(); ++position) {
    const fs::path path = folder / FileName(ports.role, position);
    LIMBER_ASSIGN_OR_RETURN(
        const std::string contents,
        About(ports, position, path, EncodeValueProto(values[position], ports.list[position])));
    LIMBER_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
    LIMBER_RETURN_IF_ERROR(file.Append(contents));
    LIMBER_RETURN_IF_ERROR(file.Close());
    files.push_back(std::move(file));
  }

  LIMBER_ASSIGN_OR_RETURN(const auto earlier, NumberedFiles(folder, ports.role));
  for (const auto& [position, path] : earlier) {
    if (position >= values.size()) fs::remove(path, error);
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
