#include "compiler/import/keras/import.h"

namespace limber {

absl::StatusOr<Graph> ImportKeras(const std::string& path, formats::ZipReader&,
                                  const ImportOptions&) {
  return absl::UnimplementedError("cannot read '" + path + "': Keras models are not supported");
}

Catalog KerasCatalog() { return {}; }

}  // namespace limber
