#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "compiler/import/catalog.h"
#include "compiler/import/options.h"
#include "compiler/ir/graph.h"
#include "formats/zip.h"

namespace limber {

// `path` is for messages.
absl::StatusOr<Graph> ImportTorch(const std::string& path, formats::ZipReader& zip,
                                  const ImportOptions& options);

Catalog TorchCatalog();

}  // namespace limber
