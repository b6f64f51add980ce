#include "compiler/import/import.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/mapped_file.h"
#include "base/status_macros.h"
#include "compiler/import/keras/import.h"
#include "compiler/import/onnx/import.h"
#include "compiler/import/torch/import.h"
#include "formats/zip.h"

namespace limber {

absl::StatusOr<Graph> ImportModel(const std::string& path, const ImportOptions& options) {
  LIMBER_ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
  auto refuse = [&](std::string_view reason) {
    return absl::InvalidArgumentError(absl::StrCat("cannot read '", path, "': ", reason));
  };
  if (file->text().starts_with("\x89HDF")) {
    return refuse(
        "it is an .h5 file; load it in Keras 3, and write it with model.save('model.keras')");
  }
  if (file->text().starts_with("\x80")) {
    return refuse(
        "it is a pickle, as torch.save writes; use torch.export.export and torch.export.save");
  }
  if (!file->text().starts_with("PK\x03\x04")) return ImportOnnx(path, options);

  absl::StatusOr<formats::ZipReader> archive = formats::ZipReader::Open(path);
  if (!archive.ok()) return refuse("it is a truncated or damaged ZIP archive");
  const bool is_keras = std::ranges::count(archive->names(), "config.json") != 0;
  return (is_keras ? ImportKeras : ImportTorch)(path, *archive, options);
}

}  // namespace limber
