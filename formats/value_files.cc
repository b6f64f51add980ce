#include "formats/value_files.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "base/mapped_file.h"
#include "base/paths.h"
#include "base/status_macros.h"
#include "formats/array_tensor.h"
#include "formats/npy.h"
#include "formats/pb_mark.h"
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

}  // namespace

absl::StatusOr<OwnedValue> ReadValueFile(const fs::path& path, const Ports& ports,
                                         size_t position) {
  const Port& port = ports.list[position];
  LIMBER_ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
  absl::StatusOr<OwnedValue> value = absl::InvalidArgumentError("expected a .npy or .pb file");
  if (HasExtension(path, ".npy")) value = DecodeNpyValue(file->text(), file, port);
  if (HasExtension(path, ".pb")) value = DecodeValueProto(WithoutMark(file->text()), port);
  return About(ports, position, path, std::move(value));
}

absl::StatusOr<FoundValues> ReadNpzValues(const fs::path& path, const Ports& ports) {
  LIMBER_ASSIGN_OR_RETURN(ZipReader archive, ZipReader::Open(path));
  FoundValues values(ports.list.size());
  for (size_t entry = 0; entry < archive.names().size(); ++entry) {
    std::string_view name = archive.names()[entry];
    if (HasExtension(name, ".npy")) name.remove_suffix(std::string_view(".npy").size());
    LIMBER_ASSIGN_OR_RETURN(const size_t position, ports.Find(name));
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

absl::StatusOr<std::string> EncodePbValue(const fs::path& path, const Ports& ports, size_t position,
                                          const OwnedValue& value) {
  return About(ports, position, path, EncodeValueProto(value, ports.list[position]));
}

}  // namespace limber::formats
