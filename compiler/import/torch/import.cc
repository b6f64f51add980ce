#include "compiler/import/torch/import.h"

namespace limber {

absl::StatusOr<Graph> ImportTorch(const std::string& path, formats::ZipReader&,
                                  const ImportOptions&) {
  return absl::UnimplementedError("cannot read '" + path + "': Torch models are not supported");
}

Catalog TorchCatalog() { return {}; }

}  // namespace limber
