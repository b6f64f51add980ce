// Two files make an entry. A program's name is the digest of all that it was made from, which
// includes the model's data files. Those are listed under the digest of the rest.

#include "cache/compiled_model.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/paths.h"
#include "base/status_macros.h"
#include "cache/cache_folder.h"
#include "cache/compiler_process.h"
#include "cache/digest.h"
#include "vm/program_file.h"

namespace limber::cache {
namespace {

namespace fs = std::filesystem;
using Locations = std::vector<std::string>;

constexpr std::string_view kSeparator("\0", 1);
constexpr std::string_view kStandardInput = "/proc/self/fd/0";

fs::path DataFolderOf(const Request& request) {
  return DataFolder(request.model, request.data_folder);
}

// One request's entry in one folder.
class Entry {
 public:
  Entry(const Request& request, const CacheFolder& folder) : request_(request), folder_(folder) {
    Digest digest(folder.secret());
    // Reading a whole compiler would take longer than opening most models.
    struct stat compiler = {};
    stat(request.compiler.c_str(), &compiler);
    std::error_code ignored;
    digest.Add(fs::canonical(request.compiler, ignored).native());
    digest.Add(absl::StrCat(compiler.st_size, " ", compiler.st_mtime));
    for (const std::string& flag : request.flags) digest.Add(flag);
    request.contents ? digest.Add(*request.contents) : digest.AddFile(request.model);
    key_ = digest.Hex();
  }

  const std::string& key() const { return key_; }

  std::optional<vm::ProgramImage> Read(const LoadOptions& options) const {
    const Locations data_files =
        absl::StrSplit(folder_.Open(ListName()).Contents(), kSeparator, absl::SkipEmpty());
    const Descriptor file = folder_.Open(ProgramName(data_files));
    if (!file) return std::nullopt;
    absl::StatusOr<vm::ProgramImage> image = vm::ReadProgramFile(file.path(), options);
    return image.ok() ? std::optional(*std::move(image)) : std::nullopt;
  }

  void Write(const vm::ProgramImage& image, int64_t bytes) const {
    Locations data_files;
    for (const std::string& note : image.contents.data_files)
      data_files.emplace_back(LocationIn(note));
    const std::string name = ProgramName(data_files);
    if (!IsCurrent(image)) return;
    const bool is_stored = folder_.Store(
        name, bytes, [&](const std::string& path) { return vm::WriteProgramFile(image, path); });
    if (is_stored && !data_files.empty())
      folder_.Store(ListName(), absl::StrJoin(data_files, kSeparator));
  }

 private:
  std::string ListName() const { return key_ + ".list"; }

  std::string ProgramName(const Locations& data_files) const {
    Digest digest(folder_.secret());
    digest.Add(key_);
    for (const std::string& location : data_files) {
      digest.Add(location);
      digest.AddFile(DataFolderOf(request_) / location);
    }
    return digest.Hex() + ".vmb";
  }

  // A file may have changed while the compiler ran.
  bool IsCurrent(const vm::ProgramImage& image) const {
    return Entry(request_, folder_).key_ == key_ &&
           std::ranges::all_of(image.contents.data_files, [&](const std::string& note) {
             return note == NoteDataFile(DataFolderOf(request_), LocationIn(note));
           });
  }

  const Request& request_;
  const CacheFolder& folder_;
  std::string key_;
};

absl::StatusOr<Descriptor> RunCompilerOn(const Request& request) {
  std::vector<std::string> command = {request.compiler, "--quiet", "--output=/proc/self/fd/1"};
  command.insert(command.end(), request.flags.begin(), request.flags.end());
  if (request.contents || !request.data_folder.empty())
    command.push_back("--data-folder=" + DataFolderOf(request).native());
  command.emplace_back("--");
  command.emplace_back(request.contents ? kStandardInput : request.model);
  absl::StatusOr<Descriptor> program =
      RunCompiler(command, request.contents.value_or(""), request.poll);
  if (program.ok()) return program;
  const std::string path = absl::StrCat("'", kStandardInput, "'");
  return absl::Status(program.status().code(),
                      absl::StrReplaceAll(program.status().message(), {{path, "the given bytes"}}));
}

absl::StatusOr<vm::ProgramImage> Compile(const Request& request, const Entry* entry = nullptr) {
  LIMBER_ASSIGN_OR_RETURN(Descriptor file, RunCompilerOn(request));
  LIMBER_ASSIGN_OR_RETURN(vm::ProgramImage image, vm::ReadProgramFile(file.path()));
  struct stat written = {};
  fstat(file.number(), &written);
  file = Descriptor();
  if (entry != nullptr) entry->Write(image, written.st_size);
  return image;
}

}  // namespace

bool IsModelFile(const std::string& path) {
  return HasExtension(path, ".onnx") || HasExtension(path, ".pt2") || HasExtension(path, ".keras");
}

absl::StatusOr<vm::ProgramImage> CompiledModel(const Request& request, const LoadOptions& options) {
  LIMBER_ASSIGN_OR_RETURN(const std::vector<CacheFolder> folders, CacheFolder::OfUser());
  for (const CacheFolder& folder : folders) {
    const Entry entry(request, folder);
    if (auto image = entry.Read(options)) return *std::move(image);
    if (!folder.is_writable()) continue;
    LIMBER_ASSIGN_OR_RETURN(const Descriptor turn, folder.AwaitTurn(entry.key(), request.poll));
    if (auto image = entry.Read(options)) return *std::move(image);
    return Compile(request, &entry);
  }
  return Compile(request);
}

}  // namespace limber::cache
